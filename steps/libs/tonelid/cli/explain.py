"""tonelid explain"""

import json
from argparse import Namespace
from dataclasses import asdict

from tonelid.cli.common import policy_of, print_table, recording_of
from tonelid.cli.prosody import print_prosody
from tonelid.model.identifier import Identifier


def run(arguments: Namespace) -> None:
    identifier = Identifier(arguments.model, arguments.device)
    found = identifier.explain(recording_of(arguments), policy=policy_of(arguments))
    if arguments.format == "json":
        print(json.dumps({"file": arguments.file, **asdict(found)}))
        return
    ranked = list(found.decision.probabilities.items())[:3]
    print(f"Answer: {found.decision.language} (" + ", ".join(f"{label} {value:.1%}" for label, value in ranked) + ")")
    if found.decision.warning:
        print(f"Warning: {found.decision.warning}")
    if found.decision.likeliest:
        print(f"Likeliest: {identifier.model.name_of(found.decision.likeliest)}")
    print(f"Log-odds of a language that the model knows, against one never met: {found.familiarity:+.1f}")
    print(f"\nWhy {found.best} rather than {found.rival}, in log-odds:")
    titles = {name: title for one in identifier.speech_model.streams.values() for name, title in one.titles.items()}
    total = sum(map(abs, found.streams.values())) or 1
    print_table(
        [f"  {titles[name]}", f"{odds:+.2f}", f"{abs(odds) / total:.0%}"] for name, odds in found.streams.items()
    )
    if found.ngrams:
        print("\nThe n-grams that weighed most:")
        rows = [
            (f"  {one.start:.2f}-{one.end:.2f} s", one.recogniser, one.phones, f"{one.log_odds:+.3f}")
            for one in found.ngrams
        ]
        print_table([("  time", "recogniser", "phones", "log-odds"), *rows])
    if found.prosody:
        print(f"\nPitch and rhythm, over {found.speech_seconds:.1f} s of speech:")
        print_prosody(found.prosody)
