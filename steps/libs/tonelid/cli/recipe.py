"""tonelid-recipe: the Python side of run.sh and steps/. Each command imports only what it needs, to start fast."""

import io
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from tonelid.cli.options import parse_run_options
from tonelid.cores import usable_cores, use_single_threaded_libraries
from tonelid.errors import TonelidError, run_command
from tonelid.experiment import locks, stamps
from tonelid.experiment.configure import configure
from tonelid.experiment.report_files import last_report, report_files
from tonelid.experiment.work import Work
from tonelid.launch.launchers import find_launcher, path_for
from tonelid.ledger import ANY, LEDGER_NAME, Ledger, rewriting
from tonelid.recipe_files import check_recipe_version
from tonelid.stages import tasks


def _assign(**values: object) -> None:
    for name, value in values.items():
        print(f"{name}={shlex.quote(str(value))}")


def _locate(*words: str) -> None:
    check_recipe_version()
    options = parse_run_options(words)
    _assign(work=options.work.root, stage=options.stage or 0, stop_stage=options.stop_stage)


def _configure(*words: str) -> None:
    options = parse_run_options(words)
    configure(options.work, options.stage, options.config, options.settings, options.stop_stage)


def _begin(root: str, stage: str, nj: str, cmd: str) -> None:
    """Start a stage, and tell its script how to launch jobs."""
    check_recipe_version()
    work = Work(Path(root))
    if nj and not nj.isdecimal():
        raise TonelidError(f"--nj must be a whole number, not {nj!r}")
    launcher = find_launcher(cmd or work.settings.cmd)
    _assign(work_for_jobs=path_for(Path(launcher[0]), work.root), run=locks.current_run(work))
    stamps.begin(work, int(stage))
    print(f"launcher=({shlex.join(launcher)})")
    _assign(nj=int(nj or work.settings.nj) or usable_cores(), input=work.settings.input)


def _plan(root: str, name: str, nj: str) -> None:
    work = Work(Path(root))
    gpu = 1 if tasks.needs_gpu(work, name) else ""
    _assign(
        count=min(int(nj), len(tasks.TASKS[name].units(work))),
        folder=tasks.folder_of(work, name).relative_to(work.root),
        gpu=gpu,
    )


def _step(root: str, name: str) -> None:
    work = Work(Path(root))
    with stamps.ledger(work).recording():
        tasks.call(tasks.STEPS[name], work)


def _pool(output: str, *roots: str) -> None:
    from tonelid.report.writing import check_pooled_folder, write_report

    folder = Path(output)
    check_pooled_folder(folder)
    works = [Work(Path(root)) for root in roots]
    for work in works:
        stamps.check_inputs(work, stamps.LAST_STAGE, work.record["settings"])
    ledger = Ledger(folder, folder / LEDGER_NAME)
    ledger.adopt(lambda: dict.fromkeys(last_report(folder), ANY))
    with rewriting(ledger, report_files(folder)):
        write_report(works, folder)


def _compare(*words: str) -> None:
    from tonelid.cli import compare

    compare.run(words)


def _trial_audio(directory: str, trial: str) -> None:
    from tonelid.audio.recording import write_wav
    from tonelid.data.utterance_audio import trial_audio

    wav = io.BytesIO()  # the header is written last, and a pipe cannot seek
    write_wav(wav, trial_audio(Path(directory), trial))
    sys.stdout.buffer.write(wav.getvalue())


def _lock(root: str, descriptor: str) -> None:
    locks.begin_run(Work(Path(root)), int(descriptor))


def _job(root: str, name: str, number: str, count: str, run: str = "") -> None:
    work = Work(Path(root).resolve())
    with locks.working_for(work, run), stamps.ledger(work).recording():
        tasks.run_job(work, name, int(number), int(count))


def _finish(root: str, stage: str) -> None:
    stamps.finish(Work(Path(root)), int(stage))


def _python(*words: str) -> None:
    """An installed package's interpreter need not be the `python` on PATH."""
    os.execv(sys.executable, [sys.executable, *words])


_COMMANDS: dict[str, Callable[..., None]] = {
    "python": _python,
    "locate": _locate,
    "lock": _lock,
    "configure": _configure,
    "begin": _begin,
    "plan": _plan,
    "job": _job,
    "step": _step,
    "finish": _finish,
    "pool": _pool,
    "compare": _compare,
    "trial-audio": _trial_audio,
}


def main() -> None:
    use_single_threaded_libraries()
    if len(sys.argv) < 2 or sys.argv[1] not in _COMMANDS:
        sys.exit(f"tonelid-recipe is called by run.sh and steps/, with one of: {', '.join(_COMMANDS)}")
    run_command(lambda: _COMMANDS[sys.argv[1]](*sys.argv[2:]))
