"""tonelid identify"""

import hashlib
import json
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from tonelid.cli.asking import Asker
from tonelid.cli.common import raw_of, use_utf8_output
from tonelid.cli.formats import FILE_FORMATS, Table, file_format
from tonelid.cli.inputs import Input, each_channel, find_inputs
from tonelid.cli.sorting import check_apart, sort_file
from tonelid.cores import usable_cores
from tonelid.data.spreadsheet import escape_unsafe
from tonelid.errors import TonelidError, note
from tonelid.model.identifier import Identifier
from tonelid.model.records import Record
from tonelid.workers import in_order

_FREE_TO_CHANGE = {
    "command",
    "files",
    "output",
    "nj",
    "device",
    "allow_pipes",
}  # on resuming; any other option changes the rows
_LOG_SECONDS = 60


def run(arguments: Namespace) -> int:
    _check(arguments)
    if arguments.output:
        arguments.format = _output_format(arguments.output, arguments.format)
    identifier = Identifier(arguments.model, arguments.device, arguments.alphabet, arguments.tiers)
    ask = Asker(identifier, arguments)
    with tempfile.TemporaryDirectory() as scratch:
        inputs = _inputs(arguments, identifier.takes_speech, Path(scratch))
        if len(inputs) > 1:
            identifier.preload()
        if arguments.output:
            errors = _to_file(ask, inputs, arguments, _options(arguments, identifier))
        else:
            errors = _to_screen(ask, inputs, arguments)
    return 1 if errors else 0


def _check(arguments: Namespace) -> None:
    if arguments.opinions and (arguments.until is None or arguments.output):
        raise TonelidError("--opinions needs --until, and prints to the screen, not to --output")
    if arguments.contains and (arguments.until or arguments.first_seconds or arguments.system):
        raise TonelidError("--contains listens to everything: leave out --until, --first-seconds and --system")
    if arguments.sort_into:
        check_apart(arguments.sort_into, arguments.files)
    elif arguments.copy:
        raise TonelidError("--copy needs --sort-into")


def _output_format(output: Path, asked: str) -> str:
    suffix = output.suffix.lower().removeprefix(".")
    formats = {suffix, asked}.intersection(FILE_FORMATS)
    if len(formats) != 1:
        raise TonelidError(f"--output {output}: end it in .csv, .tsv or .jsonl, to agree with any --format")
    return formats.pop()


def _inputs(arguments: Namespace, speech: bool, scratch: Path) -> list[Input]:
    names, output = arguments.files, arguments.output
    if output and output.exists():  # on a rerun, * matches the answers too, and they would pass for a manifest
        names = [name for name in names if Path(name).resolve() != output.resolve()]
    found = find_inputs(names, speech, arguments.allow_pipes)
    if arguments.channel == "each":
        inputs = list(each_channel(found, scratch, arguments.track, raw_of(arguments)))
    else:
        inputs = [replace(one, channel=arguments.channel) if one.channel is None else one for one in found]
    if arguments.sort_into and (parts := sum(not one.file and not isinstance(one.source, Exception) for one in inputs)):
        note(f"warning: {parts} of the inputs will not be sorted, being segments, commands or standard input")
    return inputs


def _options(arguments: Namespace, identifier: Identifier) -> dict[str, object]:
    """Those that are set, so that a later release's new ones do not stop a run from resuming."""
    options = {
        name: str(value.resolve()) if isinstance(value, Path) else value
        for name, value in vars(arguments).items()
        if name not in _FREE_TO_CHANGE and value is not None and value is not False
    }
    return options | {"model": hashlib.sha256(json.dumps(identifier.manifest, sort_keys=True).encode()).hexdigest()}


def _to_screen(ask: Asker, inputs: Sequence[Input], arguments: Namespace) -> int:
    form = Table(inputs) if arguments.format == "table" else file_format(arguments.format, ask.has_question)
    if arguments.format != "table":
        use_utf8_output()

    def show(record: Record) -> None:
        with _pause_progress_bar():
            print(form.line(record), end="", flush=True)

    if arguments.opinions:
        ask.on_opinion = show
    print(form.header, end="", flush=True)
    return _answer(ask, inputs, arguments, show)


def _to_file(ask: Asker, inputs: Sequence[Input], arguments: Namespace, options: dict[str, object]) -> int:
    from tonelid.cli.answer_file import resuming  # filelock is slow to import

    form = file_format(arguments.format, ask.has_question)
    with resuming(arguments.output, form, options, inputs, ask.check_duration) as file:
        if done := len(inputs) - len(file.pending):
            note(f"{arguments.output} already answers {done} of the {len(inputs)} inputs")
        errors = file.earlier_errors + _answer(ask, file.pending, arguments, file.add)
    if errors:
        note(f"{arguments.output} has {errors} error(s); delete their rows to have them tried again")
    return errors


def _answer(ask: Asker, inputs: Sequence[Input], arguments: Namespace, write: Callable[[Record], None]) -> int:
    """Returns how many inputs failed."""
    errors = 0
    for record, one in zip(_records(ask, inputs, arguments), inputs, strict=True):
        if "error" in record:
            errors += 1
            _warn(f"error: {record['error']}")
        elif arguments.sort_into and one.file:  # first, since a row means that all is done
            sort_file(one.file, record["language"], arguments.sort_into, arguments.copy)
        if "warning" in record:
            _warn(f"warning: {record['file']}: {record['warning']}")
        write(record)
    return errors


def _records(ask: Asker, inputs: Sequence[Input], arguments: Namespace) -> Iterator[Record]:
    # Standard input belongs to this process, and a CUDA context does not survive a fork.
    alone = arguments.device != "cpu" or arguments.opinions or any(one.source is None for one in inputs)
    workers = 1 if alone else max(min(arguments.nj or usable_cores(), len(inputs)), 1)
    records = in_order(ask, inputs, workers, may_fork=True, batch=min(len(inputs) // (16 * workers) + 1, 16))
    if len(inputs) < 2:
        yield from records
        return
    from tqdm import tqdm  # slow to import, and one input needs no progress bar

    tqdm.monitor_interval = 0  # its thread would rule out forking
    if arguments.output and not sys.stderr.isatty():  # a job's log
        yield from tqdm(records, total=len(inputs), unit="file", mininterval=_LOG_SECONDS, delay=_LOG_SECONDS)
    else:
        yield from tqdm(records, total=len(inputs), unit="file", leave=False, miniters=1, disable=None)


def _pause_progress_bar() -> AbstractContextManager[object]:
    module = sys.modules.get("tqdm")
    return module.tqdm.external_write_mode() if module else nullcontext()


def _warn(message: str) -> None:
    with _pause_progress_bar():
        note(escape_unsafe(message))
