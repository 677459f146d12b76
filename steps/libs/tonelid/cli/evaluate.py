"""tonelid evaluate: the recipe's report for a packed model on new labelled data."""

from argparse import Namespace

from tonelid.cores import usable_cores
from tonelid.experiment.evaluation_dir import open_evaluation
from tonelid.model.storage import find_model
from tonelid.stages.evaluation import evaluate


def run(arguments: Namespace) -> None:
    with open_evaluation(
        arguments.output, find_model(arguments.model), arguments.data, arguments.corpus, arguments.device
    ) as work:
        evaluate(work, arguments.nj or (usable_cores() if arguments.device == "cpu" else 1), arguments.allow_pipes)
        from tonelid.report.writing import write_report  # slow to import, so after any fault in the input

        write_report([work], work.root)
