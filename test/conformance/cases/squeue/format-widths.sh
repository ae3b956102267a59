# Width, justification, truncation and literal text.
held -J abcdefghij >/dev/null
t squeue -o '[%4j][%.4j][%14j][%.14j][%j]'
t squeue -h -o 'id=%i state=%.3T end'
SQUEUE_FORMAT='%j/%u' t squeue
