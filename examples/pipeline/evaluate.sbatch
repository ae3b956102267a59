#!/bin/sh
#SBATCH --job-name=evaluate
#SBATCH --time=1
#SBATCH --output=report.txt
# Tests the model with the least loss, and fails if a prediction is off by over 1%.
awk '
  FILENAME != "test.txt" {
    if (NR == 1 || $1 < loss) { loss = $1; rate = $2; slope = $3; intercept = $4 }
    next
  }
  FNR == 1 { printf "Best learning rate %g: period = %.3f * distance ^ %.3f\n", rate, exp(intercept), slope }
  {
    predicted = exp(slope * $2 + intercept); observed = exp($3)
    printf "%-8s predicted %5.1f years, observed %5.1f\n", $1, predicted, observed
    if (predicted < 0.99 * observed || predicted > 1.01 * observed) wrong = 1
  }
  END { exit wrong }' model-*.txt test.txt
