"""Figures drawn from the decomposition study's tables."""

from collections.abc import Iterator

from pipeline_lib.reporting.style import (
    COLOURS,
    GREY,
    Plot,
    against_published,
    bars,
    curves,
    heat_map,
    key_to_curves,
    legend,
    panels,
)
from pipeline_lib.reporting.tables import Table


def _components(table: Table) -> Plot:
    figure = bars(table.frame, "models", by="perturbation", label="fooling ratio, %")
    return Plot("components", "What each perturbation does to each group of models.", figure)


def _trade_off(table: Table) -> Plot:
    figure, (axes,) = panels(1, height=3.6)
    figure.set_figwidth(6)
    lines = {"value": ("this run", COLOURS[0], None), "published": ("published", GREY, "none")}
    for field, (label, colour, fill) in lines.items():
        points = table.frame.pivot_table(field, "ratio", "models", sort=False)
        if len(points):
            axes.plot(points["original"], points["held-out"], "o-", c=colour, mfc=fill, label=label)
        for ratio, point in points.iterrows():
            at = (point["original"], point["held-out"])
            offset = (-14, -5) if ratio == "dx" else (4, 3)
            axes.annotate(ratio, at, offset, textcoords="offset points", fontsize=7.5, color=colour)
    axes.set(xlabel="fooling ratio on the original", ylabel="fooling ratio on held-out models")
    axes.margins(0.1)
    legend(figure, axes)
    caption = "What each mix of nr and noise gains and gives up."
    return Plot("recombination", caption, figure, after=table.id)


def _sweeps(tables: list[Table]) -> Plot:
    figure, axes = panels(len(tables), height=3, sharey=True)
    for panel, table in zip(axes, tables, strict=True):
        frame, x = table.frame, table.rows[0]
        if table.id == "table5":
            curves(panel, frame[~frame.alpha.isin(["dx", "nr"])], x, "models")
        else:
            curves(panel, frame[frame.models == "held-out"], x, "perturbation")
            if table.id == "table7":
                panel.set_xscale("log")
                panel.xaxis.set_minor_formatter("")
            panel.set_xticks(frame[x].astype(float).unique(), frame[x].unique())
    axes[0].set_ylabel("fooling ratio")
    caption = "The tables that vary one setting; all but alpha on held-out models."
    return Plot("sweeps", f"{caption} {key_to_curves(tables)}", figure, after=tables[-1].id)


def _matrix(table: Table) -> Plot:
    figure, axes = panels(3, 2, 2.5)
    parts, top = table.frame.groupby("perturbation", sort=False), table.frame.value.max() or 1
    for panel, (name, rows) in zip(axes, parts, strict=True):
        heat_map(panel, rows.pivot_table("value", "source", "target", sort=False), top=top)
        panel.set_title(name)
    caption = "Fooling ratio in percent, from each source (rows) to held-out targets (columns)."
    return Plot("transfer_matrix", caption, figure, after=table.id)


def charts(tables: dict[str, Table]) -> Iterator[Plot]:
    if "table1" in tables:
        yield _components(tables["table1"])
    if "table3" in tables:
        yield _trade_off(tables["table3"])
    if sweeps := [tables[id] for n in range(5, 9) if (id := f"table{n}") in tables]:
        yield _sweeps(sweeps)
    if "transfer_matrix" in tables:
        yield _matrix(tables["transfer_matrix"])
    rates = [table for table in tables.values() if table.percent]
    yield from against_published("decomposition_against_published", rates, "fooling ratio")
