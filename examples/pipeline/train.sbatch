#!/bin/sh
#SBATCH --job-name=train
#SBATCH --array=1-4
#SBATCH --time=1
#SBATCH --output=model-%a.txt
# Fits a line by gradient descent. Each task tries a learning rate of its own,
# and prints its loss, rate, slope and intercept.
awk -v task="$SLURM_ARRAY_TASK_ID" '
  { x[NR] = $2; y[NR] = $3 }
  END {
    rate = 10 ^ -task
    for (epoch = 0; epoch < 200; epoch++) {
      loss = dslope = dintercept = 0
      for (i = 1; i <= NR; i++) {
        error = slope * x[i] + intercept - y[i]
        loss += error ^ 2 / NR; dslope += 2 * error * x[i] / NR; dintercept += 2 * error / NR
      }
      slope -= rate * dslope; intercept -= rate * dintercept
    }
    print loss, rate, slope, intercept
  }' train.txt
