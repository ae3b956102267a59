# The default and long layouts.
a=$(busy -J running-job-long-name -w n1,n2 -N2)
wait_running $a
held -J waiting -p debug >/dev/null
elapsed() { sed -E '/RUNNING| R /s/ 0:[0-9]{2} / M:SS /'; }
t squeue | elapsed
t squeue -l | elapsed
