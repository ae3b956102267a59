# --Format fields, sizes and suffixes.
held -J longform -t 1-0 -n 3 >/dev/null
t squeue -O jobid,name,state
t squeue -O 'JobID:8,UserName:.6,TimeLimit:.12,NumTasks:.6'
t squeue -h -O 'name:|,account:|,qos:|,reason:'
