"""Stage 8: the report, the final model, and a command to try on the model that the run has just made."""

import shlex
import shutil
import sys
from pathlib import Path

from tonelid.data.annotations.labels import CTM_NAME
from tonelid.data.datadir import is_command, read_data_dir
from tonelid.experiment.items import test_sets
from tonelid.experiment.work import Work
from tonelid.files import numbered_lines, write_lines
from tonelid.report.outcomes import Outcomes
from tonelid.report.suspects import write_suspects
from tonelid.report.writing import write_report
from tonelid.stages.final_model import fit_final_model, wants_final_model
from tonelid.stages.suspect_labels import find_suspects


def report(work: Work) -> None:
    if suspects := find_suspects(work) if work.settings.input == "speech" else []:
        write_suspects(work, suspects)
        print(f"{len(suspects)} training clips sound like another language than their label's: {_short(work.suspects)}")
    else:
        work.suspects.unlink(missing_ok=True)
    if work.final_model.exists() and not wants_final_model(work):
        print(f"{_short(work.final_model)} is from an earlier run; this one's model is {_short(work.model)}")
    if not test_sets(work):
        print(f"Nothing was set aside to test on. For held-out recall: tonelid languages --model {_short(work.model)}")
        return
    outcomes, model = write_report([work], work.exp, suspects), work.model
    if wants_final_model(work):
        fit_final_model(work)
        model = work.final_model
        print(f"The figures are for {_short(work.model)}. Use {_short(model)}, which learnt from the test speech too.")
    print(f"Try next: {next_command(outcomes, model)}")


def next_command(outcomes: Outcomes, model: Path) -> str:
    """A transcript run's test data is one big file, so one utterance is written out as exp/example.ctm."""
    work = outcomes.works[0]
    utterances = sorted(read_data_dir(work.test), key=lambda one: one.language not in outcomes.task.targets)
    if outcomes.models[0]["input"] == "speech":
        files = (Path(one.source) for one in utterances if one.source and not is_command(one.source))
        what = [_short(next(filter(Path.is_file, files), work.test))]
    else:
        example, start = work.example, f"{utterances[0].recording} "
        write_lines(example, (line for _, line in numbered_lines(work.test / CTM_NAME) if line.startswith(start)))
        what = ["--alphabet", "ipa", _short(example)]
    # By its path, since only run.sh's own shell has read path.sh.
    program = shutil.which("tonelid", path=Path(sys.executable).parent)
    command = _short(Path(program)) if program else "tonelid"
    return shlex.join([command, "identify", "--model", _short(model), *what])


def _short(path: Path) -> str:
    return f"./{path.relative_to(Path.cwd())}" if path.is_relative_to(Path.cwd()) else str(path)
