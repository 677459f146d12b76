# shellcheck shell=bash
# What run.sh and the scripts in steps/ share.

# Set the variables that a tonelid-recipe command prints; it quotes their values.
assign_from() {
  local assignments
  assignments=$(tonelid-recipe "$@")
  eval "$assignments"
}

# Two runs must not share a work directory. The steps that run.sh calls inherit its lock.
lock_work_dir() {
  [[ ${TONELID_LOCKED:-} != "$work" ]] || return 0
  exec 9>>"$work/exp/.lock"
  tonelid-recipe lock "$work" 9
  export TONELID_LOCKED=$work
}

# begin_stage NUMBER "$@": read a step's options, check the earlier stages, and set work, nj and launcher.
begin_stage() {
  stage_number=$1 nj='' launcher=()
  local cmd='' usage="Usage: $0 [--nj N] [--cmd LAUNCHER] <work-dir>
 e.g.: $0 --nj 4 .
Runs stage $1 with the settings that run.sh last recorded in <work-dir>/exp, including nj and cmd."
  shift
  while (($#)); do
    case $1 in
      -h | --help) echo "$usage"; exit 0 ;;
      --nj=* | --cmd=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
      --nj) nj=${2:?needs a number}; shift 2 ;;
      --cmd) cmd=${2:?needs a launcher}; shift 2 ;;
      *) break ;;
    esac
  done
  [[ $# -eq 1 && -d $1/exp ]] || { echo "$usage" >&2; exit 2; }
  work=$(cd "$1" && pwd -P)
  lock_work_dir
  assign_from begin "$work" "$stage_number" "$nj" "$cmd"
}

# Share a task's units among parallel jobs.
run_jobs() {
  local count folder gpu
  assign_from plan "$work" "$1" "$nj"
  ((count)) || return 0  # no stream needs it
  "${launcher[@]}" ${gpu:+--gpu "$gpu"} "JOB=1:$count" "${work_for_jobs:?}/$folder/log/$1.JOB.log" \
    tonelid-recipe job "$work_for_jobs" "$1" JOB "$count" ${run:+"$run"}
}

on_speech() { [[ ${input:?} == speech ]]; }

run_here() { tonelid-recipe step "$work" "$1"; }

finish_stage() { tonelid-recipe finish "$work" "$stage_number"; }
