"""tonelid languages"""

import json
from argparse import Namespace
from typing import Any

from tonelid.cli.common import format_value, print_table, use_utf8_output
from tonelid.data.spreadsheet import escape_unsafe, format_row
from tonelid.model.records import language_records
from tonelid.model.storage import find_model, read_manifest

_COLUMNS = ("language", "iso639_1", "name", "role", "minutes", "recall", "trials")


def run(arguments: Namespace) -> None:
    records = language_records(read_manifest(find_model(arguments.model)))
    if arguments.format == "jsonl":
        print(*map(json.dumps, records), sep="\n")
    elif arguments.format == "tsv":
        use_utf8_output()
        rows = [_COLUMNS, *([format_value(record.get(name)) for name in _COLUMNS] for record in records)]
        print(*(format_row(row, "\t") for row in rows), sep="\n")
    else:
        print_table([_COLUMNS, *map(_shown, records)])
        print("\nRecall is the share of held-out training clips that were named rightly; trials is their number.")


def _shown(record: dict[str, Any]) -> list[str]:
    forms = {"minutes": "{:.1f}", "recall": "{:.0%}"}
    return [
        "-" if record.get(name) is None else escape_unsafe(forms.get(name, "{}").format(record[name]))
        for name in _COLUMNS
    ]
