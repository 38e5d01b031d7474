"""Builds what `sbatch` is given: the user's batch script, or a generated one around a command.

Slurm soon forgets a job that has ended. So, where possible, shell code is added that makes the job
write its own exit code to a file. `self_report` reads that file.
"""

import codecs
import contextlib
import os
import re
import shlex
from typing import NamedTuple

from ..._config.switch import RUN_VARIABLE
from ..._os import programs
from ..._store import paths
from ..._store.errors import ConsoleLogError
from .. import job_files
from ..requests import Submission
from ..submission import JOB_VARIABLE
from .state_paths import JOB_FILES, job_files_folder

_MAX_SCRIPT_BYTES = 4 << 20  # Slurm's own default limit.
_BASH = rb"#! *\S*(/|env +)bash\b"
_DIRECTIVE = rb"(?m)^#SBATCH\b.*"

# This defines the function that writes the first line of the self-report. It also names the run
# that a kernel links itself to, which in an array is the task.
_BEGIN_REPORT = """\
_consolelog_report={report}"${{SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}}"
export {run_variable}={job_id}"${{SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}}"
_consolelog_begin() {{
  echo "${{SLURM_RESTART_COUNT:-0}} $SLURM_JOB_ID $SLURMD_NODENAME ${{SLURM_JOB_SLUID-}}" \\
    >"$_consolelog_report"
}} 2>/dev/null
"""
# This adds a cell's source file to the command. The script carries a copy of the source, since the
# node may not see the job's folder.
_ADD_SOURCE = """\
_consolelog_cell={path}
if [ ! -r "$_consolelog_cell" ]; then
  _consolelog_cell=$(mktemp) && printf %s {source} >"$_consolelog_cell"
fi
set -- "$@" "$_consolelog_cell"
"""
# This runs the command and reports its exit code. The shell survives SIGTERM, since Slurm would
# otherwise kill the command while it prints its last lines. A shell reports a signal as an exit
# code above 128, and only the message that it prints tells the two apart.
_RUN_COMMAND = """\
_consolelog_begin || exec "$@"
trap : TERM
{ (exec "$@" 2>&3 3>&-); code=$?; } 3>&2 2>"$_consolelog_report.said"
[ "$code" -gt 128 ] && [ -s "$_consolelog_report.said" ] && code=$((128 - code))
echo "$code" 2>/dev/null >>"$_consolelog_report"
[ "$code" -ge 0 ] || { ulimit -c 0; trap - TERM; kill "$code" $$; }
exit "$code"
"""
# This reports the exit code of a user's bash script. Bash also runs the trap after a fatal signal,
# with the code of the last command that finished, so an uncertain 0 is not reported.
_REPORT_EXIT = """\
_consolelog_end() {
  [[ $1 = 0 && ( $(jobs -p) || $2 = kill* ) ]] || echo "$1" >>"$_consolelog_report"
}
[ "$$" = "${SLURM_TASK_PID-}" ] && _consolelog_begin &&
  trap '{ _consolelog_end "$?" "$BASH_COMMAND" || :; } 2>/dev/null' EXIT
:
"""


class SbatchInput(NamedTuple):
    """All that one call of `sbatch` needs, and what follows from that for the job."""

    words: list[str]  # The command-line arguments.
    text: bytes  # The generated script, for stdin. Empty if the user gave a batch script.
    env: dict[str, str]
    appends: bool  # Slurm will append to the output files, so a requeue will not empty them.
    # Why the job may not do what the user intends. This is stored unmasked, so it never quotes the
    # command.
    warning: str


def make_sbatch_input(submission: Submission, options: list[str]) -> SbatchInput:
    env = dict(submission.env)
    words = programs.words_of(submission.command)
    if submission.source is not None:
        job_files.write(submission.id, paths.JOB_SOURCE, submission.source.encode(errors="replace"))
    if words[0] == "sbatch":
        raise ConsoleLogError("Leave sbatch out: give the batch script or the command itself.")
    begin = _BEGIN_REPORT.format(
        report=_quote(report_path(submission.id)), run_variable=RUN_VARIABLE, job_id=submission.id
    )
    with contextlib.suppress(OSError):  # If this fails, the job runs without a self-report.
        paths.make_private_folder(os.path.dirname(report_path(submission.id)))
    path = os.path.join(submission.cwd or "", words[0])
    if script := _batch_script(path, words[0], env):
        tidy = script.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        # Slurm refuses a script with the byte order mark or line ends of Windows.
        if tidy != script:
            path = job_files.write(submission.id, f"{JOB_FILES}/lf-{os.path.basename(path)}", tidy)
        if re.match(_BASH, tidy):
            env["BASH_ENV"] = _prelude(submission.id, begin, env.get("BASH_ENV", ""))
        text, last, warning = b"", [path, *words[1:]], ""
        directives = os.fsdecode(b"\n".join(re.findall(_DIRECTIVE, tidy)))
    else:
        warning = _check_command(words, submission.cwd or "", env)
        # Slurm sends the --signal warning to the script's own process, so the command must replace
        # the shell.
        has_signal = any(word.startswith("--signal=") for word in options)
        run = '_consolelog_begin; exec "$@"\n' if has_signal or "SBATCH_SIGNAL" in env else None
        text = os.fsencode(_command_script(submission, words, begin + (run or _RUN_COMMAND)))
        directives, last = "", []
        if "SBATCH_JOB_NAME" not in env:
            name = submission.name if submission.is_named else os.path.basename(words[0])
            options = [f"--job-name={name}", *options]
    appends = _can_append("\n".join([directives, *options]), env)
    mode = ["--open-mode=append"] if appends else []
    return SbatchInput([*mode, *options, *last], text, env, appends, warning)


def report_path(job_id: str) -> str:
    """The path of a job's self-report. Each task of an array adds `_<index>` to it."""
    return os.path.join(job_files_folder(job_id), "report")


def _batch_script(path: str, program: str, env: dict[str, str]) -> bytes | None:
    """The content of the file if it is to be submitted as a batch script, and otherwise None.

    An executable without #SBATCH lines is run as a command instead. Slurm runs a copy of a batch
    script from another folder, which breaks a script that looks for files beside itself.
    """
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            script = file.read(_MAX_SCRIPT_BYTES + 1)
    except OSError:
        return None
    if len(script) > _MAX_SCRIPT_BYTES or b"\0" in script:
        return None
    is_a_command = programs.find(path if os.sep in program else program, "", env.get("PATH"))
    is_a_script = script.removeprefix(codecs.BOM_UTF8).startswith(b"#!") and not is_a_command
    return script if is_a_script or re.search(_DIRECTIVE, script) else None


def _check_command(words: list[str], cwd: str, env: dict[str, str]) -> str:
    """Raise if the command cannot work, and return a warning if it probably will not.

    A mistake would otherwise show only after the wait in the queue. A missing program is only a
    warning, since a node may have programs that this machine lacks.
    """
    program = words[0]
    if program.startswith("-"):
        raise ConsoleLogError(f"{program} is not a command. Give it as a Slurm option, KEY=VALUE.")
    if not programs.find(program, cwd, env.get("PATH")):
        if os.path.isfile(os.path.join(cwd, program)):
            raise ConsoleLogError(
                f"Cannot run {program!r}. Name its interpreter first, or give it a #! line."
            )
        return "The program is not found on this machine. The job will fail unless its node has it."
    if os.path.basename(program) in ("sh", "bash", "zsh") and words[1:]:
        script = _batch_script(os.path.join(cwd, words[1]), words[1], env)
        if re.search(_DIRECTIVE, script or b""):
            return (
                "The script's #SBATCH lines do not count, because a shell is named before it. "
                "Give the script alone."
            )
    return ""


def _command_script(submission: Submission, words: list[str], run: str) -> str:
    kept = {name: submission.env[name] for name in ("PYTHONUNBUFFERED", JOB_VARIABLE)}
    # The script sets these itself, in case the user chose --export=NONE.
    exports = shlex.join(f"{name}={value}" for name, value in kept.items())
    head = f"#!/bin/sh\nexport {exports}\nset -- {' '.join(map(_quote, words))}\n"
    if submission.source is not None:
        path = os.path.join(paths.job_folder(submission.id), paths.JOB_SOURCE)
        head += _ADD_SOURCE.format(path=_quote(path), source=_quote(submission.source))
    return head + run


def _quote(word: str) -> str:
    """Quote a word for the shell, and put empty quotes after each line break.

    `sbatch` would obey a line that begins with #PBS even inside quotes, and would refuse a CRLF.
    """
    return re.sub("[\r\n]", r"\g<0>''", shlex.quote(word))


def _prelude(job_id: str, begin: str, users_bash_env: str) -> str:
    """A value for BASH_ENV that makes bash set up the self-report before the user's script.

    The script itself then needs no change.
    """
    # The user may have a BASH_ENV of their own. Lmod sets one, for example.
    users_path = shlex.quote(users_bash_env)
    restore = (
        f"BASH_ENV={users_path}; [ ! -r {users_path} ] || . {users_path}"
        if users_bash_env
        else "unset BASH_ENV"
    )
    # Stderr is discarded, so that `bash -x` does not trace the prelude into the log.
    text = os.fsencode(f"{{\n{restore}\n{begin}{_REPORT_EXIT}}} 2>/dev/null\n")
    prelude_path = shlex.quote(job_files.write(job_id, f"{JOB_FILES}/prelude", text))
    # The node may not see the prelude, and then the user's own file is run instead.
    return f"$([ -r {prelude_path} ] && printf %s {prelude_path} || printf %s {users_path})"


def _can_append(options: str, env: dict[str, str]) -> bool:
    """Whether to make Slurm append to the output files, so that a requeue loses nothing.

    That is safe only if no earlier job can have written those files, and the user has chosen no
    mode.
    """
    named = re.findall(r"(?:^|\s)(?:-[oe]|--out\w*|--err\w*)[= ]*(\S*)", options)
    named += [env[name] for name in ("SBATCH_OUTPUT", "SBATCH_ERROR") if name in env]
    has_chosen = "--open" in options or "SBATCH_OPEN_MODE" in env
    return not has_chosen and all(re.search(r"%\d*[jJA]", pattern) for pattern in named)
