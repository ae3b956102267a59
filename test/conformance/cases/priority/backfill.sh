# A short job runs ahead only if it does not delay the waiting one.
wait_running $(busy -J base -N4 --ntasks-per-node=6 -t 60)
wide=$(busy -J wide -N4 -n32 -t 60)
await eval "! prints None _field %r $wide"
busy -J long -t 5:00:00 --nice=1000 >/dev/null
short=$(busy -J short -t 10 --nice=2000)
wait_running $short
t squeue -h -S i -o '%j %T'
