"""The membership study's figures."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pipeline_lib.audit.catalogue import MEASURES
from pipeline_lib.audit.metrics import FPR_GRID
from pipeline_lib.reporting.style import (
    GREY,
    Plot,
    against_published,
    curves,
    key_to_curves,
    legend,
    panels,
    roc_curves,
)
from pipeline_lib.reporting.tables import Table
from pipeline_lib.studies.membership.report.results import Results
from pipeline_lib.studies.membership.report.words import OWN_ATTACK
from pipeline_lib.studies.membership.specs import Curves

SHOWN = ("modified_entropy", "label_robustness", "rmia", "lira_online", "learned", "stacked")


def _against_budget(axes: Axes, frame: pd.DataFrame, by: str) -> None:
    curves(axes, frame, "budget", by)
    axes.axhline(0.5, color=GREY, ls=":")
    axes.set_ylim(0.42, 1)


def _leak(tables: dict[str, Table]) -> Plot:
    figure, (axes,) = panels(1, height=4)
    figure.set_figwidth(6.5)
    own, best = tables["memguard"].frame, tables["audit_best"].frame
    own = own[own.measure == OWN_ATTACK].assign(attacker="MemGuard's own attack")
    _against_budget(axes, pd.concat([own, best[best.measure == MEASURES["accuracy"]]]), "attacker")
    axes.set_ylabel("attack accuracy")
    caption = "MemGuard's own attack, and the best attack of four attackers, by what each has."
    return Plot("leak", f"{caption} {key_to_curves([tables['memguard']])} Dotted: chance.", figure)


def _slides(tables: dict[str, Table]) -> Plot:
    figure, axes = panels(2, height=3.9, sharey=True)
    parts = {"z = 1": tables["exp2_deterministic"], "random z": tables["exp2_randomized"]}
    for panel, (title, table) in zip(axes, parts.items(), strict=True):
        _against_budget(panel, table.frame, "variant")
        panel.set_title(title)
    axes[0].set_ylabel("attack accuracy")
    caption = f"The slides' attack with each p. {key_to_curves(parts.values())} Dotted: chance."
    return Plot("accuracy_by_budget", caption, figure, after="exp2_deterministic")


def _roc(results: Results, wanted: Curves) -> Plot:
    figure, axes = panels(len(wanted.panels), height=4, sharey=True)
    for panel, (title, defence) in zip(axes, wanted.panels, strict=True):
        splits = [results.of_defence(audit, defence)["curves"] for audit in wanted.audits]
        lines = {name: (FPR_GRID, np.mean([split[name] for split in splits], 0)) for name in SHOWN}
        roc_curves(panel, lines, wanted.non_members)
        panel.set_title(title)
    legend(figure, axes[0], 3 * len(axes))
    caption = "ROC curves on log scales, averaged over the splits. Dotted: chance."
    return Plot("roc", caption, figure, after="audit_best")


def charts(results: Results, tables: dict[str, Table], wanted: Curves) -> list[Plot]:
    published = against_published("membership_against_published", tables.values(), "accuracy")
    return [_leak(tables), _slides(tables), _roc(results, wanted), *published]
