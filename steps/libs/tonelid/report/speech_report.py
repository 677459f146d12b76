"""The tables and notes of a speech experiment."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from tonelid.backend.gate import groupings
from tonelid.backend.paper import PAPER_SYSTEMS, TABLE_3
from tonelid.files import read_json
from tonelid.model.paper_systems import PPRLM
from tonelid.model.speech_model import GATE_SYSTEM, HARD_GATE, NO_GATE, ORACLE_GATE, WHOLE
from tonelid.model.storage import HMM_FOLDER
from tonelid.report.base import Report
from tonelid.report.plots import prosody_plot
from tonelid.report.tables import Table, filled
from tonelid.streams import stream_class
from tonelid.streams.extractor import Extractor
from tonelid.streams.prosody import BY_LANGUAGE_NAME

_CPU_CAPTION = "CPU is CPU time over audio time, from samples to decision, on about half a minute of each set. "
_TABLE_3_CAPTION = _CPU_CAPTION + "Rows without -wb use Good-Turing, the paper naming no discounting for them."
_GATES_CAPTION = (
    "fused has the soft gate: prosody is one of its streams, and prunes a branch only when sure. "
    "The hard gate always follows prosody, and the oracle is told the true class."
)


class SpeechReport(Report):
    def _method(self) -> Iterator[str]:
        manifest, model = self.outcomes.models[0], self.outcomes.works[0].model
        encoder = manifest["encoder"]
        yield f"Encoder: {'{name}, layers {layers}, revision {revision}'.format(**encoder) if encoder else 'none'}"
        if ngrams := manifest["streams"].get(PPRLM):
            yield f"N-grams: order {ngrams['order']}, {'interpolated' if ngrams['interpolate'] else 'backing off'}."
        if any(stream_class(name).needs for name in manifest["streams"]):
            for name, recogniser in Extractor(model / manifest["frontend"], model / HMM_FOLDER).recognisers.items():
                yield f"Recogniser {name!r}: {len(recogniser.units)} units, from {recogniser.source}."

    def plots(self) -> dict[str, Figure | None]:
        plots = {"det_by_duration": self._det_by_duration(self.default), "reliability": self._reliability()}
        if (path := self.outcomes.works[0].stream(GATE_SYSTEM) / BY_LANGUAGE_NAME).exists():
            classes = groupings(self.outcomes.task)
            plots["prosody_space"] = prosody_plot(read_json(path), classes.get("tone", {}) | classes.get("rhythm", {}))
        return plots

    def _own_tables(self) -> list[Table]:
        discountings = [name for name, system in PAPER_SYSTEMS.items() if system.measure == "ubpm" and not system.gated]
        fused = WHOLE if WHOLE in self.outcomes.answers else "fused"  # to hear as much as its rivals do
        gates = [NO_GATE, HARD_GATE, fused, ORACLE_GATE]
        alone = [name for name in self.outcomes.models[0]["fusions"] if not name.startswith("fused")]
        return [
            *map(self._table_2, ("pitch", "prosody")),
            self._prosody(),
            self._with_cpu("Table 3: open-set accuracy", _TABLE_3_CAPTION, list(TABLE_3)),
            self._gate_effect(),
            self._with_cpu("Gates on the fused system: open-set accuracy", _GATES_CAPTION, gates),
            self._stopping(),
            self._by_system("Each stream alone: open-set accuracy", "", "accuracy", [fused, *alone]),
            self._by_system("Discountings: open-set accuracy", "ubpm is Good-Turing.", "accuracy", discountings),
            self._by_system("Closed-set accuracy", "Targets only, with rejection off.", "closed_accuracy"),
            self._by_system("EER", "Pooled over all pairs of trial and target.", "eer"),
            self._by_system("Cavg, closed set", "", "cavg"),
            self._by_system("Cavg, open set", "Non-targets and unseen languages are out of set.", "open_cavg"),
            self._by_system("EER of targets against unseen languages", "", "unseen_eer"),
            self._by_system("Unseen languages accepted as a target", "", "unseen_accepted"),
            self._left_out(),
            self._by_system("Calibration error (ECE)", "Over targets and non-targets.", "ece"),
            self._by_system("Calibration error (ECE), unseen languages included", "", "ece_with_unseen"),
            self._by_system("Cllr", "In bits, over the targets.", "cllr"),
            self._broad_ngrams(),
        ]

    def _table_2(self, system: str) -> Table:
        task = self.outcomes.task
        rows = [
            [language + "*" * bool(task.tonal[language]), *self._cells(system, f"tonal_accuracy:{language}")]
            for language in sorted(task.languages)
            if task.tonal[language] is not None
        ]
        rows.append(["overall", *self._cells(system, "tonal_accuracy")])
        rows.append(["always saying non-tonal", *self._cells(system, "always_non_tonal")])
        title = f"Table 2: tonal classification rate of {system}"
        return Table(title, "Tonal languages are starred.", ["language", *self.set_titles], filled(rows))

    def _prosody(self) -> Table:
        titles = {
            "three_class_accuracy": "tonal, stress-timed or syllable-timed",
            "left_out_tonal_accuracy": "tonal or not, the tested language left out (balanced)",
        }
        return self._by_metric("Classes by prosody", "prosody", titles)

    def _with_cpu(self, title: str, caption: str, systems: Sequence[str]) -> Table:
        if not self.outcomes.trained_here:  # only stage 7 times the systems
            return self._by_system(title, caption.replace(_CPU_CAPTION, ""), "accuracy", systems)
        rows = []
        for system in filter(self.outcomes.answers.__contains__, systems):
            shares = (self.outcomes.cpu_share(system, name) for name in self.outcomes.sets)
            pairs = zip(self._cells(system, "accuracy"), shares, strict=True)
            rows.append([system, *(cell for rate, cpu in pairs for cell in (rate, f"{cpu:.4f}" if cpu else "-"))])
        header = ["system", *(cell for title in self.set_titles for cell in (title, "CPU"))]
        return Table(title, caption, header, rows)

    def _stopping(self) -> Table:
        caption = "fused spends no more effort on a trial once it is sure enough. No other system stops early."
        systems = [WHOLE, "fused"] if WHOLE in self.outcomes.answers else []
        return self._by_system("Stopping once sure: open-set accuracy", caption, "accuracy", systems)

    def _gate_effect(self) -> Table:
        def change(system: str, name: str) -> str:
            gated, plain = (self.figures.get((one, name, "accuracy")) for one in (f"gate-{system}", system))
            if gated is None or plain is None:
                return "-"
            points = 100 * (gated.value - plain.value)
            return f"{points:+.1f} ({'hurts' if points < 0 else 'helps' if points else 'no change'})"

        systems = [system for system in TABLE_3 if f"gate-{system}" in self.systems]
        rows = filled([[system, *(change(system, name) for name in self.outcomes.sets)] for system in systems])
        return Table("Effect of the hard gate", "In points of Table 3's accuracy.", ["", *self.set_titles], rows)

    def _broad_ngrams(self) -> Table:
        caption = (
            "The second paper's method on the broad-class recogniser's output (-speech) and, where the corpus has "
            "timed labels, on those (-labels), which is its upper bound."
        )
        systems = [one for one in self.outcomes.side_systems if one not in (ORACLE_GATE, WHOLE)]
        return self._by_system("Broad-class n-grams: EER", caption, "eer", systems)
