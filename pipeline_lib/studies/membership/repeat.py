"""One repeat of the slides' attacks: groups runs into grids, fits them and scores them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from pipeline_lib.audit.discriminator import fit_discriminator, ranked
from pipeline_lib.audit.noisy_classifier import NoisyClassifier
from pipeline_lib.audit.noisy_fitting import answer, augment, fit
from pipeline_lib.audit.settings import Discriminator, NoisyFit
from pipeline_lib.models.perceptron import Perceptron
from pipeline_lib.progress import track
from pipeline_lib.seeds import stream
from pipeline_lib.studies.membership.variants import Run, Variant

# A fit has collapsed when it gives this share of its training records the same answer.
COLLAPSED_SHARE = 0.99
Grid = tuple[Variant, list[float], list[float]]
# By name, each run's value, as (budgets, scales).
Measures = dict[str, Tensor]


def grids(runs: Sequence[Run]) -> Iterator[Grid]:
    """Variants, each with the budgets and scales that can be fitted together."""
    families: dict[Variant, list[Run]] = defaultdict(list)
    for variant, budget in runs:
        family = variant if variant.f == "network" else replace(variant, scale=0.0)
        families[family].append(Run(variant, budget))
    for variant, members in families.items():
        budgets, scales = {budget for _, budget in members}, {run.scale for run, _ in members}
        yield variant, sorted(budgets), sorted(scales)


@dataclass
class Repeat:
    outputs: Callable[[float], Tensor]
    """The audited records' scores at a budget."""
    shadow: Tensor
    """The shadow model's scores for the same records."""
    member: Tensor
    training: Tensor
    """Marks the half that f and p learn from. The other half is only ever scored."""
    settings: NoisyFit
    network: Discriminator
    seed: int
    classifiers: dict[tuple[str, bool], nn.Module] = field(default_factory=dict)

    def _new_classifier(self, kind: str, pretrained: bool) -> nn.Module:
        shadow, member = self.shadow[self.training], self.member[self.training]
        if kind == "network" and pretrained:
            return fit_discriminator(
                shadow, member, settings=self.network, seed=self.seed, name="attack classifier"
            )
        hidden, random = self.network.hidden if kind == "network" else [], stream(self.seed, "f")
        f = Perceptron([shadow.shape[1], *hidden, 1], random)
        if pretrained:
            x = ranked(shadow)[None]
            model = NoisyClassifier(f, x, p="none", hidden=[], random=random)
            fit(model, x, member, z="ones", settings=self.settings, seed=self.seed)
            f.load_state_dict({"tensors.0": model.weight[0], "tensors.1": model.bias[0, 0]})
        return f

    def _attempt(
        self, variant: Variant, scores: Tensor, scales: list[float], *, number: int
    ) -> tuple[Measures, Tensor]:
        """The measures of one try on `scores` (budgets, records, classes), and which p died."""
        settings, kind, z = self.settings, (variant.f, variant.pretrained), variant.z
        if kind not in self.classifiers:
            self.classifiers[kind] = self._new_classifier(*kind)
        x, member = scores[:, self.training], self.member[self.training]
        if variant.augment:
            x, member = augment(x, member, self.seed)
        model = NoisyClassifier(
            self.classifiers[kind],
            x,
            p=variant.p,
            hidden=settings.hidden,
            random=stream(self.seed, "p", number),
            scales=scales,
            tuned=variant.tuned,
        )
        loss = fit(model, x, member, z=z, settings=settings, seed=self.seed)

        tested, truth = scores[:, ~self.training], self.member[~self.training]
        answers = answer(model, tested, z=z, samples=settings.evaluation_samples, seed=self.seed)
        seen = answer(model, x, z=z, samples=settings.training_samples, seed=self.seed)
        share = (seen.probability > 0.5).double().mean(2)
        one_sided = torch.maximum(share, 1 - share) >= COLLAPSED_SHARE
        # Under noise, a p that has shrunk to nothing can be the best there is.
        died = model.is_dead(x) & (z == "ones")
        return {
            "accuracy": ((answers.probability > 0.5) == truth).double().mean(2),
            "vote_accuracy": ((answers.votes > 0.5) == truth).double().mean(2),
            "training_loss": loss,
            "collapsed": one_sided | ~loss.isfinite() | died,
        }, died.any(1)

    def fit_grid(self, variant: Variant, budgets: list[float], scales: list[float]) -> Measures:
        """A run whose p dies starts again, and the try with the lowest training loss counts."""
        scores = torch.stack([ranked(self.outputs(budget)) for budget in budgets])
        best, died = self._attempt(variant, scores, scales, number=0)
        rows = torch.arange(len(budgets))
        restarts = torch.zeros(len(budgets), len(scales), dtype=torch.int64)
        for number in range(1, 1 + self.settings.restarts):
            if not len(rows := rows[died]):
                break
            again, died = self._attempt(variant, scores[rows], scales, number=number)
            better = again["training_loss"] < best["training_loss"][rows]
            for name, values in best.items():
                values[rows] = torch.where(better, again[name], values[rows])
            restarts[rows] += 1
        return best | {"restarts": restarts}

    def fit_all(self, runs: Sequence[Run]) -> list[dict[str, float]]:
        results = {}
        for variant, budgets, scales in track(list(grids(runs)), doing="fits"):
            measures = self.fit_grid(variant, budgets, scales)
            for row, budget in enumerate(budgets):
                for column, scale in enumerate(scales):
                    values = {name: grid[row, column].item() for name, grid in measures.items()}
                    results[Run(replace(variant, scale=scale), budget)] = values
        return [results[run] for run in runs]
