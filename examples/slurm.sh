#!/bin/bash
# Run a job on one whole node. Shortly before the time limit it stops and rejoins the queue, and its
# next turn resumes from the finished work. The arguments are tokenmill's:
#
#     sbatch examples/slurm.sh run 'corpus/*.json.gz' --output tokenized --vocab-size 52000
#
# tokenmill must be on the PATH. A turn may be on another node, so keep the input, the output and
# any --work folder on a shared file system.

#SBATCH --job-name=tokenmill
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

set -u
most_restarts=20 # A step that is longer than the time limit would never finish.
signal=

# After scancel or preemption (SIGTERM), Slurm itself decides whether the job is requeued.
stop() {
    [[ $signal == TERM ]] || signal=$1
    kill -TERM "${job:-}" 2>/dev/null
}
trap 'stop USR1' USR1
trap 'stop TERM' TERM

# In the background, because bash runs no trap while it waits for a foreground command.
tokenmill "$@" &
job=$!
[[ -z $signal ]] || stop "$signal"
while kill -0 "$job" 2>/dev/null; do wait "$job"; done # A trapped signal ends a `wait` early.
wait "$job"
status=$?

if [[ $status != 0 && $signal == USR1 ]] && ((${SLURM_RESTART_COUNT:-0} < most_restarts)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
