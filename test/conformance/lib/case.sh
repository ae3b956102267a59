# shellcheck shell=bash
# Functions available to every case. Sourced by the runner before the case.

# t COMMAND...: prints the command, its stdout, its stderr (each line behind
# "stderr| ") and its exit status.
t() { _show cat "$@"; }
# ts: like t, with both streams sorted; for lines that have no promised order.
ts() { _show sort "$@"; }
# tx: for a command that must fail, where the wording and the exact status are
# not part of the contract. Says only whether it failed and explained itself.
tx() {
  _echo "$@"
  "$@" >"$SCRATCH/out" 2>&1
  local status=$?
  if [[ $status =~ ^(0|126|127)$ ]] || grep -qE '^goroutine [0-9]+ ' "$SCRATCH/out"; then
    cat "$SCRATCH/out" # it succeeded, is missing or crashed
    echo "[exit $status]"
  elif [ -s "$SCRATCH/out" ]; then
    echo "[fails with a message]"
  else
    echo "[fails silently]"
  fi
}
_show() {
  local filter=$1 status
  shift
  _echo "$@"
  "$@" >"$SCRATCH/out" 2>"$SCRATCH/err"
  status=$?
  $filter "$SCRATCH/out" | awk 1
  $filter "$SCRATCH/err" | awk '{ print "stderr| " $0 }'
  echo "[exit $status]"
}
_echo() {
  local word line='$'
  for word; do
    if [[ $word =~ ^[A-Za-z0-9_.,:=/@%+-]+$ ]]; then line+=" $word"; else line+=" '${word//\'/\'\\\'\'}'"; fi
  done
  printf '%s\n' "$line"
}

# u1 COMMAND..., u2 COMMAND...: run as that user (in "# user: root" cases).
u1() { _as u1 "$@"; }
u2() { _as u2 "$@"; }
_as() {
  local user=$1
  shift
  USER=$user LOGNAME=$user setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups "$@"
}

# sub OPTION...: submits, prints the job id. held: a held job that does nothing.
# busy: a job that runs until it is cancelled. "as=u2 sub ..." submits as u2.
sub() { ${as:-} sbatch --parsable "$@"; }
held() { sub --hold "$@" --wrap true; }
busy() { sub "$@" --wrap 'exec sleep 600'; }

# script FILE: saves stdin as an executable file.
script() { cat >"$1" && chmod +x "$1"; }
# defer COMMAND: runs COMMAND as root after the case, once the queue is empty.
defer() { printf '%s\n' "$*" >>"$SCRATCH/deferred"; }

# pick KEY...: prints those KEY=VALUE pairs from "scontrol show" text on stdin.
pick() {
  perl -e 'local $/; my $text = <STDIN>;
    print join(" ", map { $text =~ /(?:^|\s)(\Q$_\E=\S*)/ ? $1 : "$_:absent" } @ARGV), "\n"' "$@"
}
# job ID KEY..., node NAME KEY...: those fields of "scontrol show job|node".
job() { scontrol show job "$1" | pick "${@:2}"; }
node() { scontrol show node "$1" | pick "${@:2}"; }
# asks 'KEY...' OPTION...: submits a held job with the options, prints those
# fields of it and cancels it; or prints how the submission was refused.
asks() {
  local keys=$1 id status
  shift
  _echo sbatch "$@"
  id=$(held "$@" 2>"$SCRATCH/err")
  status=$?
  if [ $status = 0 ]; then
    # shellcheck disable=SC2086 # One argument for each key.
    job "$id" $keys
    scancel "$id"
  else
    awk '{ print "stderr| " $0 }' "$SCRATCH/err"
    echo "[exit $status]"
  fi
}
# vars NAME...: a shell command that prints those variables on one line.
vars() {
  local name out=echo
  for name; do out+=" $name=\${$name-unset}"; done
  echo "$out"
}

# Waiting. Each function polls, and ends the case after PATIENCE seconds (20).
await() {
  local end=$((SECONDS + ${PATIENCE:-20}))
  until "$@" >/dev/null 2>&1; do
    [ $SECONDS -lt $end ] || { echo "gave up waiting for: $*"; squeue -o '%i %u %T %r %N'; exit 1; }
    sleep 0.1
  done
}
prints() { [ "$("${@:2}")" = "$1" ]; } # EXPECTED COMMAND...
_field() { squeue -h -t all -j "$2" -o "$1" | sort -u; }
_gone() {
  local queue
  queue=$(squeue -h -r -o ' %i %A %F ') && ! grep -qE " $1[ +]" <<<"$queue"
}
# Slurm's accounts lag; until a record is filled in, its name is "allocation".
_settled() {
  local rows
  rows=$(sacct -nP -j "$1" -o jobname,state) && [ -n "$rows" ] &&
    ! grep -qE '^allocation\||PENDING|RUNNING|COMPLETING|SUSPENDED' <<<"$rows"
}
wait_state() { await prints "$2" _field %T "$1"; }  # ID STATE
wait_reason() { await prints "$2" _field %r "$1"; } # ID REASON
wait_running() { local id; for id; do wait_state "$id" RUNNING; done; }
wait_done() { local id; for id; do await _gone "$id"; done; }
wait_acct() { local id; for id; do await _gone "$id"; await _settled "$id"; done; }
wait_file() { local file; for file; do await test -e "$file"; done; }

# gate NAME: a shell command that blocks until the file NAME exists.
gate() { echo "until [ -e $1 ]; do sleep 0.1; done"; }
# batch OPTION...: submits, waits for the end, prints the job's output and result.
batch() {
  local id
  _echo sbatch "$@"
  id=$(sub -o batch.log "$@") || { echo "[exit $?]"; return; }
  wait_done "$id"
  cat batch.log
  rm -f batch.log
  job "$id" JobState ExitCode
}
# placed OPTION...: runs a job with the options and prints the nodes it got.
placed() {
  local id
  _echo sbatch "$@"
  # shellcheck disable=SC2016 # The job expands it.
  id=$(sub -o placed.log "$@" --wrap 'echo $SLURM_JOB_NODELIST') || { echo "[exit $?]"; return; }
  wait_done "$id"
  cat placed.log
  rm -f placed.log
}
