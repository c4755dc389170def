"""One look for every figure: the Okabe-Ito colours, with markers that differ too."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from pipeline_lib.reporting.tables import Table

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]
MARKERS = "osD^vP*X"
GREY = "#777777"
mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 9.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "lines.markersize": 4,
        "lines.linewidth": 1.4,
        "text.parse_math": False,  # A name with a dollar sign is only a name.
        "pdf.fonttype": 42,
    }
)


@dataclass(frozen=True)
class Plot:
    id: str
    caption: str
    figure: Figure
    after: str = ""
    """The id of the table that it follows in the report."""
    photographs: bool = False

    @property
    def words(self) -> list[str]:
        return [text.get_text() for text in self.figure.findobj(Text)]

    def encoded(self, suffix: str) -> bytes:
        buffer = io.BytesIO()
        undated = {"CreationDate": None} if suffix == "pdf" else {}
        self.figure.savefig(buffer, format=suffix, dpi=130, metadata=undated)
        self.figure.set_layout_engine(None)  # It is laid out now, and that takes a drawing.
        if suffix == "png" and not self.photographs:  # A palette keeps the page small.
            image, buffer = Image.open(buffer).convert("RGB"), io.BytesIO()
            image.quantize(method=Image.Quantize.FASTOCTREE).save(buffer, "png")
        return buffer.getvalue()


def panels(columns: int, rows: int = 1, height: float = 3.2, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure((min(4.8 * columns, 9), height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **shared).ravel()


def look(number: int) -> dict[str, Any]:
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def legend(figure: Figure, axes: Axes, columns: int = 4) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def curves(axes: Axes, frame: pd.DataFrame, x: str, by: str) -> None:
    """A line per value of `by` with its interval, and published figures as hollow markers."""
    for number, (name, rows) in enumerate(frame.groupby(by, sort=False)):
        rows = rows.assign(at=rows[x].astype(float)).sort_values("at")
        axes.plot(rows["at"], rows.value, label=name, **look(number))
        axes.fill_between(
            rows["at"], rows.low, rows.high, color=look(number)["color"], alpha=0.13, lw=0
        )
        axes.plot(rows["at"], rows.published, ls="", mfc="none", ms=6, **look(number))
    axes.set_xlabel(x.replace("_", " "))
    axes.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, fontsize=8, columnspacing=1
    )


def key_to_curves(tables: Iterable[Table]) -> str:
    is_cited = any(table.frame.published.notna().any() for table in tables)
    return f"Bands are 95% intervals{', and hollow markers published figures' * is_cited}."


def bars(frame: pd.DataFrame, groups: str, *, by: str, label: str) -> Figure:
    """Rates in percent with their intervals: a bar per value of `by` in each of the `groups`."""
    names, kinds = list(frame[groups].unique()), frame[by].nunique()
    figure = Figure((6.5, 1.2 + 0.19 * kinds * len(names)), layout="constrained")
    axes, thickness = figure.subplots(), 0.8 / kinds
    for number, (kind, rows) in enumerate(frame.groupby(by, sort=False)):
        places = [names.index(n) + thickness * (number - (kinds - 1) / 2) for n in rows[groups]]
        errors = 100 * np.array([rows.value - rows.low, rows.high - rows.value])
        style: dict[str, Any] = {"color": COLOURS[number], "error_kw": {"lw": 0.7}}
        axes.barh(places, 100 * rows.value, 0.92 * thickness, xerr=errors, label=kind, **style)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=label, xlim=(0, 100))
    axes.invert_yaxis()
    legend(figure, axes)
    return figure


def heat_map(axes: Axes, grid: pd.DataFrame, *, top: float) -> None:
    """Rates, each written in percent."""
    axes.imshow(grid, cmap="cividis", vmin=0, vmax=top, aspect="auto")
    for (y, x), value in np.ndenumerate(grid.to_numpy()):
        ink = "black" if value > 0.6 * top else "white"
        axes.text(x, y, f"{100 * value:.0f}", ha="center", va="center", color=ink)
    axes.set_xticks(range(grid.shape[1]), grid.columns, rotation=30, ha="right", fontsize=8)
    axes.set_yticks(range(len(grid)), grid.index, fontsize=8)


def against_published(id: str, tables: Iterable[Table], what: str) -> list[Plot]:
    cited = {table.id: table.frame.dropna(subset="published") for table in tables}
    if not (cited := {name: frame for name, frame in cited.items() if len(frame)}):
        return []
    figure = Figure((7, 4.6), layout="constrained")
    axes = figure.subplots()
    for number, (name, frame) in enumerate(cited.items()):
        filling: dict[str, Any] = {"mfc": "none"} if number >= len(COLOURS) else {}
        axes.plot(
            frame.published, frame.value, ls="", alpha=0.75, label=name, **look(number), **filling
        )
    ends = [
        min(axes.get_xlim()[0], axes.get_ylim()[0]),
        max(axes.get_xlim()[1], axes.get_ylim()[1]),
    ]
    axes.plot(ends, ends, color=GREY, lw=0.8, zorder=0)
    axes.set(xlabel=f"published {what}", ylabel=f"this run's {what}", aspect="equal")
    figure.legend(loc="outside right center")
    return [Plot(id, "Every cell that has a published figure. On the line, the two agree.", figure)]


def roc_curves(axes: Axes, lines: Mapping[str, tuple[Any, Any]], others: int) -> None:
    """Log-log, down to the smallest rate that `others` non-members can show."""
    floor = max(1 / others, 1e-4)
    for number, (name, (fpr, tpr)) in enumerate(lines.items()):
        dashes = "-" if number < len(COLOURS) else "--"
        colour = look(number)["color"]
        axes.plot(np.maximum(fpr, 1e-9), np.maximum(tpr, 1e-9), dashes, color=colour, label=name)
    axes.plot([floor, 1], [floor, 1], ":", color=GREY)
    axes.set(xscale="log", yscale="log", xlim=(floor, 1), ylim=(floor, 1.1))
    axes.set(xlabel="false-positive rate", ylabel="true-positive rate")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter("")
