# MaxSubmitJobsPerUser refuses at submission and counts array tasks.
asks JobId -q short -t 5 -a 1-4
for _ in 1 2 3; do held -q short -t 5 >/dev/null; done
asks JobId -q short -t 5
