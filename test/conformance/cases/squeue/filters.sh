# Filtering by user, account, partition, QOS, name, state, node and id.
# user: root
a=$(as=u1 busy -J a -w n3)
b=$(as=u1 held -J b -p debug -A chem)
as=u2 held -J c -q low >/dev/null
wait_running $a
for f in '-u u2' '-u u1,u2' '-A chem' '-p debug' '-q low' '-n a,c' '-t R' '-t pending' '-w n3' '-w n1' "-j $a,$b" '-u u1 -t PD'; do
  echo "$f:" $(squeue -h $f -S j -o %j)
done
t u2 squeue --me -h -o %j
