# Replacement symbols in output names.
mkdir o
a=$(sub -J name -w n2 -o 'o/a-%x-%u-%j-%N.log' --wrap true)
b=$(sub -o 'o/b-%8j-100%%' --wrap true)
c=$(sub -o 'o/c-%A-%a' -a 7 --wrap true)
wait_done $a $b $c
# %N is the node's name, or its host's; here all nodes share one host.
# shellcheck disable=SC2012 # The names are what is shown.
ls o | sed "s/-$(uname -n | cut -d. -f1)\.log/-n2.log/"
