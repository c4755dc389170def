"""The study's findings and figures."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import LogLocator

from pipeline_lib.attacks.scores import Estimate
from pipeline_lib.reporting.bundle import Story
from pipeline_lib.reporting.style import COLOURS, Plot, bars, heat_map, legend, look, panels
from pipeline_lib.reporting.tables import Table
from pipeline_lib.studies.transfer.results import Results
from pipeline_lib.studies.transfer.specs import MEAN, Rate

TERMS = {
    "victims?|surrogates?": "An attack is made on the surrogate, and transfers if it also fools a "
    "victim, which it never saw. Epsilon limits how far it may change each pixel.",
    "success rate": "The success rate counts only the images that a victim got right before.",
    "gradients": "A gradient is one backward pass of one image through one model: an attack's "
    "cost.",
    "target class": "A targeted attack must make a victim give one chosen wrong class.",
    "ifgsm|mifgsm|dim|bsr|relay": "Of the attacks, ifgsm takes small steps along the sign of the "
    "gradient, and mifgsm adds momentum. At each step dim resizes the image at random, bsr "
    "averages copies with shuffled and turned blocks, and relay, perturblab's own, warps and "
    "recolours it.",
    "data direction": "The data direction is an attack on further models, which are neither "
    "surrogates nor victims. It stands for what is adversarial about an image in any model.",
}


def _percent(estimate: Estimate, unit: str = "%") -> str:
    low, high = estimate.interval
    return f"{100 * estimate.value:.1f}{unit} [{100 * low:.1f}, {100 * high:.1f}]"


def _where(results: Results) -> str:
    if (count := results.white_box.count(False)) > 1:
        return f"on average over {count} victims"
    return "on the victim" if count else "on its own surrogate"


def _findings(results: Results, budget: Table) -> Iterator[str]:
    rates = {
        attack: rate
        for (attack, multiple, _), rate in results.spec.tables[budget.id].cells
        if multiple == "1" and isinstance(rate, Rate)
    }
    means = {attack: results.estimate(rate) for attack, rate in rates.items()}
    best, *others = sorted(means, key=lambda attack: -means[attack].value)
    gradients = {attack: budget.cell(attack, "1", "gradients")["value"] for attack in rates}
    goal = "their target class" if rates[best].targeted else "a wrong class"
    text = (
        f"{best} moves {_percent(means[best])} of the correctly classified images to {goal}, "
        f"{_where(results)}, with {gradients[best]:g} gradients for each image."
    )
    if others:
        lead = means[best] - means[others[0]]
        text += (
            f" Next is {others[0]}, with {gradients[others[0]]:g} gradients and "
            f"{_percent(lead, ' points')} less."
        )
        text += " That gap could be chance." * bool(lead.interval[0] <= 0)
    yield text
    accuracies = (
        f"{name} {results.accuracy(scored):.1%}"
        for name, scored in zip(results.spec.victims, rates[best].scored, strict=True)
    )
    yield f"Accuracy with no attack: {', '.join(accuracies)}."


def _budget(table: Table) -> Plot:
    figure, (axes,) = panels(1, height=4)
    figure.set_figwidth(6.5)
    rates = table.frame[table.frame.measure == "success rate"]
    for number, (attack, rows) in enumerate(rates.groupby("attack", sort=False)):
        errors = 100 * np.array([rows.value - rows.low, rows.high - rows.value])
        style = look(number) | {"ls": "-" if number < len(COLOURS) else "--", "elinewidth": 0.7}
        axes.errorbar(rows.gradients, 100 * rows.value, errors, label=attack, **style)
    axes.set_xscale("symlog" if (rates.gradients == 0).any() else "log")
    axes.set(xlabel="gradients for each image, on a log scale")
    axes.set(ylabel="mean success rate, %", ylim=(0, 100))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    legend(figure, axes)
    return Plot(
        table.id, "What each attack buys with its gradients. Bars are 95% intervals.", figure
    )


def _by_victim(table: Table, results: Results) -> Plot:
    rates = table.frame[table.frame.measure == "success rate"]
    grid = rates.pivot_table("value", "victim", "attack", sort=False)
    grid = grid.rename({name: f"{name} (a surrogate)" for name in results.surrogates_among_victims})
    figure, (axes,) = panels(1, height=1.2 + 0.35 * len(grid))
    figure.set_figwidth(4 + 0.55 * grid.shape[1])
    heat_map(axes, grid, top=1)
    return Plot(
        table.id, "Success rate in percent, of each attack on each victim.", figure, after=table.id
    )


def _components(table: Table) -> Plot:
    means = table.frame[table.frame.victim == MEAN].drop_duplicates(["attack", "part"], keep="last")
    figure = bars(means, "attack", by="part", label="mean success rate, %")
    caption = "Each perturbation, its part along the data direction, and the rest."
    return Plot(table.id, caption, figure, after=table.id)


def story(results: Results, tables: dict[str, Table]) -> Story:
    plots = [_budget(tables["transfer_budget"]), _by_victim(tables["transfer"], results)]
    if "transfer_components" in tables:
        plots.append(_components(tables["transfer_components"]))
    return Story(list(_findings(results, tables["transfer_budget"])), plots, terms=TERMS)
