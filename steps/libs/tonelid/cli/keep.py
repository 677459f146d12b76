"""tonelid keep"""

from argparse import Namespace

from tonelid.model.editing import keep_languages
from tonelid.model.identifier import Identifier


def run(arguments: Namespace) -> None:
    keep_languages(Identifier(arguments.model, arguments.device), arguments.languages, arguments.output)
    print(f"{arguments.output} names only {arguments.languages}")
