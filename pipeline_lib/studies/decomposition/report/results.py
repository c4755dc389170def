"""Turns stored predictions into the estimates that tables and claims share."""

from functools import cache

from pipeline_lib.attacks.scores import (
    Estimate,
    average,
    fooling_ratio,
    mean,
    success_rate,
    unmoved_in_words,
)
from pipeline_lib.attacks.specs import UNMOVED
from pipeline_lib.engine.artifact import find
from pipeline_lib.files import read_json
from pipeline_lib.reporting.declared import Labels
from pipeline_lib.reporting.tables import Row, Table, over_repeats
from pipeline_lib.storage import load_arrays
from pipeline_lib.studies.decomposition import specs

Estimates = dict[Labels, Estimate]


class Results:
    def __init__(self, declared: dict[str, specs.DecompositionTable]) -> None:
        self.declared, self._arrays = declared, cache(load_arrays)

    def _of_group(self, rate: specs.Rate, group: specs.Rows) -> Estimate:
        arrays = self._arrays(rate.clean.path)
        clean, labels = arrays["predicted"][0][group.positions], arrays["label"]
        if not rate.attacked:
            return mean(clean == labels, group=group.name)
        attacked = self._arrays(rate.attacked.path)["predicted"][rate.perturbation][group.positions]
        if rate.kind == "fooling ratio":
            return fooling_ratio(clean, attacked, group.name)
        return success_rate(clean, attacked, labels, group=group.name)

    def _estimate(self, measure: specs.Rate | specs.Difference | specs.Coefficient) -> Estimate:
        match measure:
            case specs.Rate():
                return average([self._of_group(measure, group) for group in measure.groups])
            case specs.Difference():
                return self._estimate(measure.first) - self._estimate(measure.less)
            case specs.Coefficient():
                return mean(self._arrays(measure.geometry.path)[measure.name][None])

    def _fields(self, measure: specs.Measure) -> Row:
        if isinstance(measure, specs.OverOriginals):
            return over_repeats([self._estimate(turn).value for turn in measure.turns])
        estimate = self._estimate(measure)
        low, high = estimate.interval
        return {"value": estimate.value, "low": low, "high": high}

    def estimates(self, id: str) -> Estimates:
        """A table's cells by their labels, with their resamples, so that differences are paired."""
        return {
            labels: self._estimate(measure)
            for labels, measure in self.declared[id].cells
            if not isinstance(measure, specs.OverOriginals)
        }

    def table(self, id: str) -> Table:
        declared = self.declared[id]
        table = Table.filled(id, declared, self._fields)
        choices = []
        for attack, tuned in declared.tuned_options.items():
            options = read_json(tuned.path)["options"]
            choices.append(f"{attack} ({', '.join(f'{k} {v:g}' for k, v in options.items())})")
        if choices:
            table.caption += f" Tuned on other images and models: {'; '.join(choices)}."
        rates = find(specs.Rate, declared.cells)
        table.caption += unmoved_in_words(
            self._arrays(rate.attacked.path)[UNMOVED][rate.perturbation]
            for rate in rates
            if rate.attacked
        )
        return table
