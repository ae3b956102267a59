# Percent fields and their headers.
held -J fields -p debug -A chem -q low -t 12 -c4 --mem=3G --comment=note -x n2 >/dev/null
t squeue -o '%i|%A|%j|%u|%a|%q|%P|%T|%t|%r|%R'
t squeue -o '%l|%L|%M|%D|%C|%m|%f|%k|%x|%N|%Z'
t squeue -o '%V|%S|%e|%K|%F|%v|%Q'
