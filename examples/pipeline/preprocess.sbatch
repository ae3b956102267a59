#!/bin/sh
#SBATCH --job-name=preprocess
#SBATCH --time=1
#SBATCH --output=preprocess.log
# Takes logarithms, which turn a power law into a line. The six planets that
# Kepler knew are for training, and the two that he did not are for the test.
awk '!/^#/ { print $1, log($2), log($3) > (++n <= 6 ? "train.txt" : "test.txt") }' orbits.txt
