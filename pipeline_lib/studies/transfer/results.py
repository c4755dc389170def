"""Turns stored predictions into estimates and tables."""

from functools import cache
from itertools import compress

import numpy as np

from pipeline_lib.attacks.scores import Estimate, average, mean, success_rate, unmoved_in_words
from pipeline_lib.attacks.specs import GRADIENTS, SECONDS, UNMOVED
from pipeline_lib.engine.artifact import Artifact, find
from pipeline_lib.files import read_json
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.reporting.tables import Row, Table
from pipeline_lib.storage import load_arrays
from pipeline_lib.studies.transfer.specs import Cost, Measure, Rate, Render, Scored


class Results:
    def __init__(self, spec: Render) -> None:
        self.spec, images = spec, StoredImages(spec.images)
        self.labels, self.targets = images.labels.numpy(), images.targets(spec.seed).numpy()
        self.shape = images.shape
        alike = read_json(spec.comparison.path)["first_alike"][spec.surrogates :]
        self.white_box = [first < spec.surrogates for first in alike[: len(spec.victims)]]
        """For each victim, whether it has a surrogate's weights."""
        self.surrogates_among_victims = list(compress(spec.victims, self.white_box))
        self._array = cache(lambda file, name: load_arrays(file.path, [name])[name])

    def _mean(self, file: Artifact, name: str) -> float:
        return float(self._array(file, name).mean(dtype=np.float64))

    def _of_victim(self, rate: Rate, scored: Scored) -> Estimate:
        clean, attacked = (self._array(f, "predicted")[0] for f in (scored.clean, scored.attacked))
        if rate.kind == "success rate":
            targets = self.targets if rate.targeted else None
            return success_rate(clean, attacked, self.labels, targets=targets)
        return mean(
            attacked != self.labels if rate.kind == "error rate" else attacked == self.targets
        )

    def estimate(self, rate: Rate) -> Estimate:
        """The victims are the ones of interest, so only the images are resampled."""
        counted = [each for each in rate.scored if not self.white_box[each.victim]] or rate.scored
        return average([self._of_victim(rate, each) for each in counted])

    def accuracy(self, scored: Scored) -> float:
        return float((self._array(scored.clean, "predicted")[0] == self.labels).mean())

    def _fields(self, measure: Measure) -> Row:
        if isinstance(measure, Cost):
            unit = "count" if measure.name == GRADIENTS else "seconds"
            return {"value": self._mean(measure.attack, measure.name), "unit": unit}
        estimate = self.estimate(measure)
        row = dict(zip(("low", "high"), estimate.interval, strict=True)) | {"value": estimate.value}
        if measure.attack:
            row |= {name: self._mean(measure.attack, name) for name in (GRADIENTS, SECONDS)}
        if measure.cosines:
            row["cosine"] = self._mean(measure.cosines, "cosine")
        return row

    def table(self, id: str) -> Table:
        declared = self.spec.tables[id]
        table = Table.filled(id, declared, self._fields)
        frame = table.frame
        if id == "transfer":
            costs = frame.drop_duplicates("attack")
            listed = (
                f"{row.attack}, {row.gradients:g} gradients in {row.seconds:.2g} s"
                for row in costs.itertuples()
            )
            table.caption += f" Cost for each image: {'; '.join(listed)}."
        if "cosine" in frame:
            angles = frame.dropna(subset="cosine").drop_duplicates("attack")
            listed = (f"{row.attack} {row.cosine:.3f}" for row in angles.itertuples())
            table.caption += f" Mean cosine with the data direction: {'; '.join(listed)}."
        if seen := self.surrogates_among_victims:
            table.caption += (
                f" These victims have a surrogate's weights, so they show no transfer: "
                f"{', '.join(seen)}."
            )
            table.caption += " Means leave them out." * (len(seen) < len(self.white_box))
        evaluations = (each.attacked for each in find(Scored, declared.cells))
        table.caption += unmoved_in_words(self._array(each, UNMOVED)[0] for each in evaluations)
        return table
