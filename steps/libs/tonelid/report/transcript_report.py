"""The tables and plots of an experiment on phone transcripts."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from tonelid.files import read_json
from tonelid.model.transcript_model import HMM, system_parts
from tonelid.ngram.noise import ERROR_KINDS
from tonelid.phonetics.ipa import FEATURES
from tonelid.report.base import Report
from tonelid.report.plots import contrast_plot, error_plot
from tonelid.report.tables import Table
from tonelid.settings import FULL


class TranscriptReport(Report):
    def _method(self) -> Iterator[str]:
        if not self.outcomes.trained_here:
            return
        settings = self.outcomes.works[0].settings
        smoothing = "interpolated Good-Turing" if settings.interpolate else "Katz back-off with Good-Turing"
        yield f"N-grams: {smoothing}. A pause counts for at most {settings.max_pause:g} s of a trial."

    def _own_tables(self) -> list[Table]:
        broad = self._broad_sets()
        published = [name for name in self.systems if system_parts(name)[0] in broad and system_parts(name)[1] != HMM]
        beyond = [name for name in self.systems if name not in published]
        perplexities = self._by_system("Test perplexity", "Under each transcript's own language.", "perplexity")
        return [
            self._by_system(
                "Tables 2 and 3: EER by class set and order",
                "Each language's score is against the best of the others. The rows after the n-grams of broad "
                "classes are the paper's future work: fusions, full phones, articulatory streams and ergodic HMMs.",
                "eer",
                published + beyond,
            ),
            self._by_system("Identification error", "Closed set.", "id_error", published + beyond),
            Table(*perplexities[:2], ["system", "perplexity"], [row[:2] for row in perplexities.rows]),
            self._imperfect_recognisers(),
            self._left_out(),
        ]

    def plots(self) -> dict[str, Figure | None]:
        work, broad, longest = self.outcomes.works[0], self._broad_sets(), self.outcomes.sets[-1]
        settings, length = work.settings, self.outcomes.title(longest)
        sets = broad or [FULL]
        middle = "house5" if "house5" in sets else sets[-1]
        parts = map(system_parts, self.systems)
        orders = sorted(int(order) for name, order in parts if name == middle and order != HMM)
        usual = settings.order if settings.order in orders else orders[-1]
        order = 2 if 2 in orders else usual
        by_resolution = {name: (f"{name}-{order}", longest) for name in sets}
        by_order = {f"order {order}": (f"{middle}-{order}", longest) for order in orders}
        plots = {
            "det_by_duration": self._det_by_duration(f"{sets[-1]}-{usual}"),
            "det_by_resolution": self._det(f"Order {order} at {length}, by class set", by_resolution),
            "det_by_order": self._det(f"{middle} at {length}, by order", by_order),
            "reliability": self._reliability(),
        }
        if not self.outcomes.trained_here:
            return plots
        for name in broad:
            found = read_json(work.contrasts / f"{name}.json")
            plots[f"ngrams_{name}"] = contrast_plot(name, self.outcomes.task.languages, found)
        if broad and settings.error_rates and len(self.outcomes.sets) > 1:
            plots["recogniser_errors"] = self._error_plot(self.outcomes.sets[1])
        return plots

    def _broad_sets(self) -> list[str]:
        names = (tokeniser["name"] for tokeniser in self.outcomes.models[0]["tokenisers"])
        return [name for name in names if name != FULL and name not in FEATURES]

    def _imperfect_recognisers(self) -> Table:
        keys = dict.fromkeys((system, metric) for system, _, metric in self.figures if metric.startswith("eer:"))
        rows = [
            [" ".join([system, *metric.split(":")[1:]]), *self._cells(system, metric)[1:]] for system, metric in keys
        ]
        caption = "Simulated: that share of the tokens of both training and test is changed at random."
        return Table("EER with an imperfect recogniser", caption, ["", *self.set_titles[1:]], rows)

    def _error_plot(self, name: str) -> Figure:
        settings = self.outcomes.works[0].settings
        rates, systems = sorted(settings.error_rates), [f"{one}-{settings.order}" for one in self._broad_sets()]

        def line(system: str, kind: str) -> list[float]:
            metrics = ["eer", *(f"eer:{kind}:{rate:g}" for rate in rates)]
            found = (self.figures.get((system, name, metric)) for metric in metrics)
            return [figure.value if figure else float("nan") for figure in found]

        title = f"Simulated recogniser errors at {self.outcomes.title(name)} (n={len(self.outcomes.trials[name].ids)})"
        return error_plot(title, [0, *rates], {kind: {one: line(one, kind) for one in systems} for kind in ERROR_KINDS})
