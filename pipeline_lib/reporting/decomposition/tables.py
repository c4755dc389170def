"""Declares the tables of the decomposition study. Each function is named after its table."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from pipeline_lib.decomposition.scores import Estimate, average, mean
from pipeline_lib.files import read_json
from pipeline_lib.reporting.decomposition.results import GROUPS, SIDES, Results
from pipeline_lib.reporting.tables import Row, Table, over_repeats
from pipeline_lib.storage import load_arrays

COMPONENTS = ("dx", "nr", "noise")
EQUATION_2 = ("nr", "data", "arch")
FOOLING = "Fooling ratios; intervals resample images and models."
Cells = Iterable[tuple[tuple[str, ...], Estimate | Row]]


def _table(
    id: str, title: str, caption: str, keys: list[str], cells: Cells, percent: bool = True
) -> Table:
    def fields(cell: Estimate | Row) -> Row:
        if isinstance(cell, Estimate):
            return dict(zip(("value", "low", "high"), (cell.value, *cell.interval), strict=True))
        return cell

    rows = (dict(zip(keys, labels, strict=True)) | fields(cell) for labels, cell in cells)
    return Table.of(id, title, caption, keys, rows, percent)


def _has_the_papers_attack(r: Results) -> bool:
    return (r.study.attack.method, r.study.attack.norm) == ("ifgsm", "linf")


def _cited(table: Table, r: Results, position: int = 0, source: str = "") -> Table:
    """The paper's figures belong to its ResNet18 (first) and DenseNet121 (second) under iFGSM."""
    builder = r.study.architectures[position].builder
    same = builder == ("resnet18", "densenet121")[position]
    return table.cite("decomposition", source) if same and _has_the_papers_attack(r) else table


def _by_group(r: Results, evaluation: str, name: str, *labels: str) -> Cells:
    return [((*labels, group), r[evaluation].fooling(name, group)) for group in GROUPS]


def accuracy(r: Results) -> Table:
    cells = [((name, "accuracy"), r["accuracy"].accuracy(str(n))) for n, name in enumerate(r.names)]
    caption = "On the scored test images, over all models of each architecture."
    return _table("accuracy", "Clean accuracy", caption, ["architecture", "measure"], cells)


def noise(position: int, r: Results) -> Table:
    cells = [cell for c in COMPONENTS for cell in _by_group(r, f"split {position}", c, c)]
    title = f"Table {position + 1}: Noise decomposition of {r.names[position]}"
    caption = (
        "dx attacks the original, nr attacks the ensemble, and noise is what remains of dx at "
        f"right angles to nr. {FOOLING} The original is a single model."
    )
    table = _table(f"table{position + 1}", title, caption, ["perturbation", "models"], cells)
    return _cited(table, r, position)


def rotated(position: int, r: Results) -> Table:
    turns = [r[f"turn {position} {turn}"] for turn in range(r.study.roles.originals)]
    cells = [
        ((c, group), over_repeats([turn.fooling(c, group).value for turn in turns]))
        for c in COMPONENTS
        for group in GROUPS
    ]
    caption = f"Mean ± standard deviation over {len(turns)} choices of original, with a t interval."
    title = f"Table {position + 1} with the original rotated"
    return _table(f"table{position + 1}_rotated", title, caption, ["perturbation", "models"], cells)


def table3(r: Results) -> Table:
    ratios = {f"{ratio:g}:1": repr(ratio) for ratio in sorted(r.study.sweeps.ratios, reverse=True)}
    rows = {"nr": "nr"} | ratios | {"dx": "dx"}
    cells = [cell for label, name in rows.items() for cell in _by_group(r, "ratios", name, label)]
    caption = f"Unit nr and unit noise in the ratio b:a, pushed to the ball's surface. {FOOLING}"
    return _cited(
        _table("table3", "Table 3: Recombinations", caption, ["ratio", "models"], cells), r
    )


def coefficients(r: Results) -> Table:
    lengths = load_arrays(r.inputs["geometry"], "ab")
    cells = [((name, "mean"), mean(values[None])) for name, values in lengths.items()]
    caption = "dx = a unit(noise) + b unit(nr), averaged over images."
    keys = ["coefficient", "measure"]
    return _cited(_table("coefficients", "Coefficients of dx", caption, keys, cells, False), r)


def architectures(reading: str, r: Results) -> Table:
    cells = [
        ((name, component, side), r.side(reading, n, component, side))
        for n, name in enumerate(r.names)
        for component in EQUATION_2
        for side in SIDES
    ]
    id, title, data = {
        "joint": ("table4", "Table 4: Architecture decomposition", "one joint attack from zero"),
        "printed": (
            "table4_equation2",
            "Table 4 with Equation 2 as printed",
            "the mean of an attack per architecture, each started at nr,",
        ),
    }[reading]
    caption = (
        f"data is {data} on the other architectures; arch is nr at right angles to it. {FOOLING}"
    )
    table = _table(id, title, caption, ["source", "perturbation", "models"], cells)
    if not _has_the_papers_attack(r):
        return table
    return table.cite("decomposition", "table4", {a.name: a.builder for a in r.study.architectures})


def table5(r: Results) -> Table:
    rows = [(c, "split 0", c) for c in ("dx", "nr")]
    rows += [(f"{alpha:g}", "alphas", repr(alpha)) for alpha in r.study.sweeps.alphas]

    def cells() -> Iterator[tuple[tuple[str, ...], Estimate]]:
        for label, evaluation, name in rows:
            for group in ("original", "ensemble"):
                yield (label, group), r[evaluation].fooling(name, group)
            yield (label, "difference"), r.gap(evaluation, name)

    caption = f"dx less alpha times its projection on nr. {FOOLING}"
    return _cited(
        _table("table5", "Table 5: Varying alpha", caption, ["alpha", "models"], cells()), r
    )


def sweep(number: int, r: Results) -> Table:
    sweeps = r.study.sweeps
    values: Any
    key, prefix, values, what = {
        6: ("epsilon", "epsilon", sweeps.epsilons, "epsilon"),
        7: ("iterations", "iterations", sweeps.iterations, "the number of iterations"),
        8: ("model_count", "models", sweeps.model_counts, "the number of models"),
    }[number]
    cells = [
        cell
        for value in values
        for c in COMPONENTS
        for cell in _by_group(r, f"{prefix} {value!r}", c, f"{value:g}", c)
    ]
    caption = "The count includes the original. " * (number == 8) + FOOLING
    keys, title = [key, "perturbation", "models"], f"Table {number}: Varying {what}"
    return _cited(_table(f"table{number}", title, caption, keys, cells), r)


def controls(r: Results) -> Table:
    cells = [cell for name in r["controls"].names for cell in _by_group(r, "controls", name, name)]
    caption = f"Compare with Table 1, where noise may leave the epsilon ball. {FOOLING}"
    return _table("controls", "Controls", caption, ["control", "models"], cells)


def scores(r: Results) -> Table:
    measures = {
        "fooling ratio": r["split 0"].fooling,
        "fooling ratio, 8 bits": r["8 bits"].fooling,
        "success rate": r["split 0"].success,
        "success rate, 8 bits": r["8 bits"].success,
    }
    cells = [
        ((c, label, group), measure(c, group))
        for c in COMPONENTS
        for label, measure in measures.items()
        for group in GROUPS
    ]
    caption = (
        "The success rate counts only images that the model gets right. 8 bits: the perturbed "
        "image is rounded as a PNG file would be, which can move a pixel half a level further."
    )
    keys = ["perturbation", "measure", "models"]
    return _table("scores", "Table 1 under other scores", caption, keys, cells)


def transfer_matrix(r: Results) -> Table:
    kinds = [("across", c, r.names[:2]) for c in COMPONENTS]
    kinds += [("joint", c, r.names) for c in ("source_nr", "data", "arch")]
    cells = [
        ((c, source, target), r[f"{kind} {n}"].fooling(c, f"held_out {m}"))
        for kind, c, sources in kinds
        for n, source in enumerate(sources)
        for m, target in enumerate(r.names)
    ]
    caption = f"From the source architecture to held-out models of each target. {FOOLING}"
    keys = ["perturbation", "source", "target"]
    return _table("transfer_matrix", "Transfer matrix", caption, keys, cells)


def transfer_attacks(r: Results) -> Table:
    contest, others = r["contest"], [f"held_out {n}" for n in range(1, len(r.names))]
    groups = [group for group in others if group in contest.groups]
    cells, chosen = list[tuple[tuple[str, ...], Estimate]](), []
    for name in contest.names:
        options = read_json(r.inputs[f"tuned {name}"])["options"]
        chosen.append(f"{name} ({', '.join(f'{k} {v:g}' for k, v in options.items())})")
        for label, measure in (
            ("fooling ratio", contest.fooling),
            ("success rate", contest.success),
        ):
            cells.append(((label, name, "same architecture"), measure(name, "held_out 0")))
            if groups:
                across = average([measure(name, group) for group in groups])
                cells.append(((label, name, "other architectures"), across))
    gradients = (1 + r.study.roles.ensemble) * r.study.attack.iterations
    caption = (
        f"On held-out models, from {gradients} gradients of {r.names[0]} per image at one epsilon. "
        "Only relay also aims at each model's own prediction, which lifts its fooling ratio on "
        "images that are already wrong; the success rate leaves those out. "
        f"Tuned on other images and models: {'; '.join(chosen)}."
    )
    cells.sort(key=lambda cell: cell[0][0])
    keys = ["measure", "attack", "models"]
    return _table("transfer_attacks", "Attacks built to transfer", caption, keys, cells)


DECLARED: dict[str, list[Callable[[Results], Table]]] = {
    "table1": [partial(noise, 0)],
    "table2": [partial(noise, 1)],
    "table3": [table3, coefficients],
    "table4": [partial(architectures, "joint")],
    "table4_equation2": [partial(architectures, "printed")],
    "table5": [table5],
    "table6": [partial(sweep, 6)],
    "table7": [partial(sweep, 7)],
    "table8": [partial(sweep, 8)],
    "controls": [controls],
    "scores": [scores],
    "table1_rotated": [partial(rotated, 0)],
    "table2_rotated": [partial(rotated, 1)],
    "transfer_matrix": [transfer_matrix],
    "transfer_attacks": [transfer_attacks],
}


def tables(r: Results) -> list[Table]:
    return [accuracy(r), *(declare(r) for id in r.study.wanted for declare in DECLARED[id])]
