"""tonelid-data: the data-directory tools behind the scripts in utils/."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from tonelid.data import selection, validation
from tonelid.data.datadir import Contents, Utterance, read_data_dir
from tonelid.errors import TonelidError, note, run_command


def main(argv: list[str] | None = None) -> NoReturn:
    args = _parser().parse_args(argv)
    run_command(lambda: args.run(args))


def _validate(args: argparse.Namespace) -> None:
    contents = Contents(args.dir)
    faults = validation.find_faults(args.dir, contents, check_wav=not args.no_wav, check_order=not args.no_spk_sort)
    for fault in faults:
        note(fault)
    if faults:
        raise TonelidError(f"{args.dir}: {len(faults)} fault(s); utils/fix_data_dir.sh sorts rows and drops bad ones")
    if not contents.speakers.exists:
        note(f"{args.dir} has no utt2spk, so speakers may leak across the split")
    print(f"{args.dir}: valid, {len(contents.utterances)} utterances")


def _fix(args: argparse.Namespace) -> None:
    contents = Contents(args.dir)
    for fault in contents.faults:
        note(str(fault))
    backup = validation.fix_data_dir(args.dir, contents)
    for key in sorted(contents.dropped):
        note(f"dropped utterance {key}")
    for key in validation.unused_recordings(contents):
        note(f"dropped recording {key}, which has no segments")
    for fault in validation.speaker_order_faults(contents):
        note(f"not mended: {fault.message}")
    kept = len(contents.utterances)
    print(f"{args.dir}: kept {kept} of {kept + len(contents.dropped)} utterances; the originals are in {backup}")


def _split(args: argparse.Namespace) -> None:
    shards = selection.split_data(args.dir, args.jobs, args.per_utt)
    print(f"{shards[0].parent}: {len(shards)} shards")


def _subset(args: argparse.Namespace) -> None:
    if args.destination.resolve() == args.source.resolve():
        raise TonelidError(f"{args.destination}: the subset would overwrite its source")
    utterances = read_data_dir(args.source)
    chosen = _choose(utterances, args)
    if not chosen:
        raise TonelidError(f"{args.source}: no utterance was selected")
    selection.write_selection([args.source], args.destination, chosen)
    print(f"{args.destination}: {len(chosen)} of {len(utterances)} utterances")


def _choose(utterances: list[Utterance], args: argparse.Namespace) -> list[Utterance]:
    for field, list_path in (("id", args.utt_list), ("speaker", args.spk_list), ("language", args.lang_list)):
        if list_path:
            if args.count is not None:
                raise TonelidError("give a list or a count, not both")
            return selection.listed(utterances, field, list_path)
    if args.count is None or args.count < 1:
        raise TonelidError("give a count of at least 1, or --utt-list, --spk-list or --lang-list")
    if args.first:
        return utterances[: args.count]
    if args.last:
        return utterances[-args.count :]
    if args.per_spk or args.per_lang:
        groups = selection.group_by(utterances, "speaker" if args.per_spk else "language")
        return [utterance for group in groups for utterance in selection.spread(group, args.count)]
    return selection.spread(utterances, args.count)


def _combine(args: argparse.Namespace) -> None:
    print(f"{args.destination}: {len(selection.combine_data(args.sources, args.destination))} utterances")


def _add_option(add_argument: Callable[..., object], name: str, purpose: str, **kind: Any) -> None:
    """Add --a-b and --a_b: a bare flag, as in Kaldi's tools, unless `kind` says otherwise."""
    spellings = dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"])
    add_argument(*spellings, help=purpose, **(kind or {"action": "store_true"}))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tonelid-data", description="Tools for Kaldi data directories.")
    commands = parser.add_subparsers(required=True, metavar="command")

    def command(
        name: str, run: Callable[[argparse.Namespace], None], purpose: str, arguments: str, example: str
    ) -> argparse.ArgumentParser:
        usage = f"%(prog)s {arguments}\n e.g.: utils/{example}"
        subparser = commands.add_parser(name, help=purpose, description=purpose, usage=usage, allow_abbrev=False)
        subparser.set_defaults(run=run)
        return subparser

    purpose = "Report every fault, and change nothing."
    validate = command("validate", _validate, purpose, "[options] <dir>", "validate_data_dir.sh data/train")
    _add_option(validate.add_argument, "no-wav", "do not require wav.scp")
    _add_option(validate.add_argument, "no-spk-sort", "do not require ids to sort as their speakers do")
    _add_option(validate.add_argument, "no-feats", "accepted as in Kaldi; feats.scp is never required")
    _add_option(validate.add_argument, "no-text", "accepted as in Kaldi; text is never required")
    validate.add_argument("dir", type=Path)

    purpose = "Sort the tables and drop faulty utterances, keeping the originals in <dir>/.backup."
    command("fix", _fix, purpose, "<dir>", "fix_data_dir.sh data/train").add_argument("dir", type=Path)

    purpose = "Write shards to <dir>/split<jobs>/1, 2, ..., at most one for each utterance."
    split = command("split", _split, purpose, "[options] <dir> <jobs>", "split_data.sh data/train 4")
    _add_option(split.add_argument, "per-utt", "ignore speakers, and write to split<jobs>utt")
    split.add_argument("dir", type=Path)
    split.add_argument("jobs", type=int)

    purpose = "Copy some utterances: by default <count> of them, evenly spaced."
    arguments = "[option] <source> [<count>] <destination>"
    subset = command("subset", _subset, purpose, arguments, "subset_data_dir.sh --per-lang data/train 50 data/small")
    add_rule = subset.add_mutually_exclusive_group().add_argument
    _add_option(add_rule, "first", "the first <count>")
    _add_option(add_rule, "last", "the last <count>")
    _add_option(add_rule, "per-spk", "<count> of each speaker")
    _add_option(add_rule, "per-lang", "<count> of each language")
    for name, things in (("utt-list", "utterances"), ("spk-list", "speakers"), ("lang-list", "languages")):
        _add_option(add_rule, name, f"the {things} that begin the lines of FILE", type=Path, metavar="FILE")
    subset.add_argument("source", type=Path)
    subset.add_argument("count", type=int, nargs="?")
    subset.add_argument("destination", type=Path)

    purpose = "Write the union of several directories."
    combine = command(
        "combine", _combine, purpose, "<destination> <source>...", "combine_data.sh data/ab data/a data/b"
    )
    combine.add_argument("destination", type=Path)
    combine.add_argument("sources", type=Path, nargs="+")
    return parser
