"""One repeat of the slides' attacks: groups runs into grids, fits them and scores them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from pipeline_lib.config.membership import Discriminator, Smoothing
from pipeline_lib.membership.learning import fit_discriminator, ranked, stream
from pipeline_lib.membership.perceptron import Perceptron
from pipeline_lib.membership.recipe import Recipe
from pipeline_lib.membership.smoothed import Smoothed
from pipeline_lib.membership.smoothing import answer, augment, fit
from pipeline_lib.progress import track

# A fit has collapsed when it gives this share of its training records the same answer.
COLLAPSED_SHARE = 0.99
Run = tuple[Recipe, float]
Grid = tuple[Recipe, list[float], list[float]]


def grids(runs: Sequence[Run]) -> Iterator[Grid]:
    """Recipes, each with the budgets and scales that can be fitted together."""
    families: dict[Recipe, list[Run]] = defaultdict(list)
    for recipe, budget in runs:
        families[replace(recipe, scale=0.0)].append((recipe, budget))
    for recipe, members in families.items():
        if "network" in (recipe.f, recipe.p):
            yield from ((recipe, [budget], [run.scale]) for run, budget in members)
        else:
            budgets, scales = {budget for _, budget in members}, {run.scale for run, _ in members}
            yield recipe, sorted(budgets), sorted(scales)


@dataclass
class Repeat:
    outputs: Callable[[float], Tensor]
    """The audited records' scores at a budget."""
    shadow: Tensor
    """The shadow model's scores for the same records."""
    member: Tensor
    training: Tensor
    """Marks the half that f and p learn from. The other half is only ever scored."""
    settings: Smoothing
    network: Discriminator
    seed: int
    classifiers: dict[tuple[str, bool], nn.Module] = field(default_factory=dict)

    def _new_classifier(self, kind: str, pretrained: bool) -> nn.Module:
        shadow, member = self.shadow[self.training], self.member[self.training]
        if kind == "network" and pretrained:
            return fit_discriminator(shadow, member, self.network, self.seed, "attack classifier")
        hidden, random = self.network.hidden if kind == "network" else [], stream(self.seed, "f")
        f = Perceptron([shadow.shape[1], *hidden, 1], random)
        if pretrained:
            x = ranked(shadow)[None]
            fit(
                model := Smoothed(f, "none", [], random, x),
                x,
                member,
                "ones",
                self.settings,
                self.seed,
            )
            f.load_state_dict({"tensors.0": model.weight[0], "tensors.1": model.bias[0, 0]})
        return f

    def fit_grid(
        self, recipe: Recipe, budgets: list[float], scales: list[float]
    ) -> dict[str, Tensor]:
        """Each measure of each run, as (budgets, scales)."""
        settings, kind = self.settings, (recipe.f, recipe.pretrained)
        if kind not in self.classifiers:
            self.classifiers[kind] = self._new_classifier(*kind)
        everything = torch.stack([ranked(self.outputs(budget)) for budget in budgets])
        x, member = everything[:, self.training], self.member[self.training]
        if recipe.augment:
            x, member = augment(x, member, self.seed)

        tries = []
        # Under noise, a p that has shrunk to nothing can be the best there is.
        for attempt in range(1 + (settings.restarts if recipe.z == "ones" else 0)):
            f, random = self.classifiers[kind], stream(self.seed, "p", attempt)
            model = Smoothed(f, recipe.p, settings.hidden, random, x, scales, recipe.tuned)
            tries.append((fit(model, x, member, recipe.z, settings, self.seed), model))
            if not model.is_dead(x):
                break
        loss, model = min(tries, key=lambda pair: float(pair[0].sum()))

        tested, truth = everything[:, ~self.training], self.member[~self.training]
        answers = answer(model, tested, recipe.z, settings.evaluation_samples, self.seed)
        seen = answer(model, x, recipe.z, settings.training_samples, self.seed)
        share = (seen.probability > 0.5).double().mean(2)
        one_sided = torch.maximum(share, 1 - share) >= COLLAPSED_SHARE
        return {
            "accuracy": ((answers.probability > 0.5) == truth).double().mean(2),
            "vote_accuracy": ((answers.votes > 0.5) == truth).double().mean(2),
            "training_loss": loss,
            "collapsed": one_sided | ~loss.isfinite() | (recipe.z == "ones" and model.is_dead(x)),
            "restarts": torch.full(model.grid, len(tries) - 1),
        }

    def fit_all(self, runs: Sequence[Run]) -> list[dict[str, float]]:
        results = {}
        for recipe, budgets, scales in track(list(grids(runs)), "fits"):
            measures = self.fit_grid(recipe, budgets, scales)
            for row, budget in enumerate(budgets):
                for column, scale in enumerate(scales):
                    values = {name: grid[row, column].item() for name, grid in measures.items()}
                    results[replace(recipe, scale=scale), budget] = values
        return [results[run] for run in runs]
