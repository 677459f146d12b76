"""tonelid enroll"""

from argparse import Namespace

from tonelid.cli.inputs import files_in
from tonelid.cores import usable_cores
from tonelid.model.editing import enroll
from tonelid.model.identifier import Identifier
from tonelid.model.storage import read_manifest


def run(arguments: Namespace) -> None:
    files = [file for path in arguments.inputs for file in (files_in(path) if path.is_dir() else [path])]
    identifier = Identifier(arguments.model, arguments.device)
    label = enroll(identifier, arguments.language, files, arguments.output, arguments.nj or usable_cores())
    if label in identifier.targets:
        print(f"{arguments.output} has more speech of {label}")
    else:
        print(f"{arguments.output} names {' '.join(read_manifest(arguments.output)['targets'])}")
