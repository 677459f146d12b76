"""The tonelid command. Each subcommand imports what it needs only when it runs, so that --help is instant."""

import argparse
import math
from dataclasses import fields
from importlib import import_module
from pathlib import Path

from tonelid.cores import use_single_threaded_libraries
from tonelid.errors import run_command
from tonelid.model import SHORTEST_TURN
from tonelid.recipe_files import DEFAULT_MODEL
from tonelid.service.limits import TOKEN_VARIABLE, Limits


def _channel(text: str) -> int | str:
    return text if text == "each" else int(text)


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be above 0")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    model, jobs, one_file, policy = (argparse.ArgumentParser(add_help=False) for _ in range(4))
    model.add_argument(
        "--model", default=DEFAULT_MODEL, help="a packed model, such as exp/model or world-large (default: %(default)s)"
    )
    model.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="where the encoder runs")
    jobs.add_argument("--nj", type=int, choices=range(1, 1025), metavar="N", help="cores to use (default: all)")
    one_file.add_argument("--channel", type=int, metavar="N", help="only this channel, counted from 0 (default: mixed)")
    one_file.add_argument("file", metavar="FILE", help="audio, or - for standard input")
    track = argparse.ArgumentParser(add_help=False)
    track.add_argument("--track", type=int, metavar="N", help="the audio track, from 0 (default: the file's default)")
    track.add_argument("--raw", choices=["mulaw", "alaw", "s16le"], help="the audio has no header, and is in this form")
    track.add_argument("--rate", type=int, metavar="HZ", help="of raw audio (default: 8000)")
    track.add_argument("--channels", type=int, metavar="N", help="of raw audio (default: 1)")
    pipes = argparse.ArgumentParser(add_help=False)
    pipes.add_argument("--allow-pipes", action="store_true", help="run the shell commands in a wav.scp that you trust")
    policy.add_argument("--closed-set", action="store_true", help="the language is certainly one of the targets")
    policy.add_argument("--languages", default="", metavar="LIST", help="a shortlist; other languages count as unknown")
    policy.add_argument(
        "--prior", action="append", default=[], metavar="LANGUAGE=P", help="such as eng=0.6 or unknown=0.1"
    )
    policy.add_argument("--min-probability", type=float, default=0.0, metavar="P", help="answer unknown below this")

    parser = argparse.ArgumentParser(prog="tonelid", description="Tell what language is being spoken.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, purpose: str, *parents: argparse.ArgumentParser, formats: str = ""
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=purpose, description=purpose, parents=parents)
        if formats:
            added.add_argument("--format", type=str.lower, choices=formats.split(), default="table")
        return added

    identify = command(
        "identify", "name the language of each file", model, policy, jobs, track, pipes, formats="table csv tsv jsonl"
    )
    question = identify.add_mutually_exclusive_group()
    question.add_argument("--is", dest="question", metavar="LANGUAGE", help="yes or no: is it mainly this language?")
    question.add_argument("--contains", metavar="LANGUAGE", help="yes or no: is this language spoken at all?")
    identify.add_argument(
        "--until", type=_positive, metavar="P", help="listen until an answer reaches this probability"
    )
    identify.add_argument("--opinions", action="store_true", help="with --until, also print each opinion on the way")
    identify.add_argument("--channel", type=_channel, metavar="N|each", help="one channel, from 0, or each apart")
    identify.add_argument("--first-seconds", type=_positive, metavar="N", help="answer once N s of speech have come")
    identify.add_argument("--system", metavar="NAME", help="which of the model's systems decides (default: fused)")
    identify.add_argument("--alphabet", help="of transcript files, if not that of the training files")
    identify.add_argument("--tiers", metavar="PATTERNS", help="of transcript files, if not those of the training files")
    identify.add_argument("--output", type=Path, metavar="FILE", help="a .csv, .tsv or .jsonl file; a rerun resumes it")
    identify.add_argument("--sort-into", type=Path, metavar="DIR", help="link each file into DIR/LANGUAGE")
    identify.add_argument("--copy", action="store_true", help="with --sort-into, copy instead of linking")
    identify.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="files, folders, lists of paths, manifests, wav.scp, data directories, or - for standard input",
    )

    timeline = "table rttm segments jsonl textgrid eaf html"
    segment = command(
        "segment", "give a timeline of each file's languages", model, policy, jobs, track, pipes, formats=timeline
    )
    segment.add_argument("--channel", type=_channel, metavar="N|each", help="one channel, from 0, or each apart")
    segment.add_argument(
        "--shortest-turn",
        type=_positive,
        default=SHORTEST_TURN,
        metavar="SECONDS",
        help="of speech (default: %(default)s)",
    )
    segment.add_argument("--output-dir", type=Path, metavar="DIR", help="write a file for each input here")
    segment.add_argument("--clips", type=Path, metavar="DIR", help="also cut the spans into a folder per language")
    segment.add_argument(
        "files", nargs="+", metavar="FILE", help="files, folders, data directories, or - for standard input"
    )

    explain = command("explain", "show the reasons for an answer", model, policy, track, one_file, formats="table json")
    for answering in (identify, explain):
        answering.add_argument("--whole", action="store_true", help="hear everything, even once sure")
    prosody = command(
        "prosody", "measure tone and rhythm, and plot the pitch", model, track, one_file, formats="table json"
    )
    prosody.add_argument("--plot", type=Path, metavar="IMAGE", help="where to draw F0 (default: NAME.f0.png here)")

    command("languages", "list the languages that a model knows", model, formats="table tsv jsonl")

    enroll = command("enroll", "add a language to a model, or more speech to one that it has", model, jobs)
    enroll.add_argument("--language", required=True, metavar="LABEL")
    enroll.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="audio, folders or annotation files")
    keep = command("keep", "keep only some of a model's languages as targets", model)
    keep.add_argument("--languages", required=True, metavar="LIST")
    for editing in (enroll, keep):
        editing.add_argument("--output", type=Path, required=True, metavar="NEW_MODEL")

    evaluate = command("evaluate", "report how a model does on new labelled data", model, jobs, pipes)
    evaluate.add_argument("--output", type=Path, required=True, help="a directory for the report and its scores")
    evaluate.add_argument("--corpus", help="the data's layout, as for run.sh (default: kaldi, manifest or folder)")
    evaluate.add_argument("data", type=Path, metavar="DATA")

    serve = command("serve", "answer over HTTP and WebSocket", model, jobs)
    serve.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    serve.add_argument("--token-file", type=Path, metavar="FILE", help=f"holds the token (default: ${TOKEN_VARIABLE})")
    for limit in fields(Limits):
        option, meaning = f"--{limit.name.replace('_', '-')}", f"{limit.metadata['help']} (default: %(default)s)"
        serve.add_argument(option, type=_positive, default=limit.default, metavar="N", help=meaning)

    init = command("init", "lay out the recipe in a new directory")
    init.add_argument(
        "--upgrade", action="store_true", help="renew an older recipe's scripts, keeping all that is yours"
    )
    init.add_argument("directory", type=Path)

    install = command("install", "add the packages that the recipe or the server needs")
    install.add_argument("extra", choices=["recipe", "serve"])
    install.add_argument("--constraint", type=Path, metavar="FILE", help="versions to keep to, as for pip")
    return parser


def main() -> None:
    arguments = _parser().parse_args()
    use_single_threaded_libraries()
    run_command(lambda: import_module(f"tonelid.cli.{arguments.command}").run(arguments))
