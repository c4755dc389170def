"""The membership study's figures."""

import numpy as np

from pipeline_lib.audit.metrics import FPR_GRID
from pipeline_lib.reporting.style import (
    GREY,
    Plot,
    against_published,
    curves,
    legend,
    panels,
    roc_curves,
)
from pipeline_lib.reporting.tables import Table
from pipeline_lib.studies.membership.report.results import Results
from pipeline_lib.studies.membership.specs import Curves

SHOWN = ("modified_entropy", "label_robustness", "rmia", "lira_online", "learned", "stacked")


def _by_budget(tables: dict[str, Table]) -> Plot:
    figure, axes = panels(3, height=3.9, sharey=True)
    best = tables["audit_best"].frame
    parts = {
        "Slides' attack, z = 1": (tables["exp2_deterministic"].frame, "variant"),
        "Slides' attack, random z": (tables["exp2_randomized"].frame, "variant"),
        "Each attacker's best": (best[best.measure == best.measure.iloc[0]], "attacker"),
    }
    for panel, (title, (frame, by)) in zip(axes, parts.items(), strict=True):
        curves(panel, frame, "budget", by)
        panel.axhline(0.5, color=GREY, ls=":")
        panel.set(title=title, ylim=(0.42, 1))
    axes[0].set_ylabel("attack accuracy")
    caption = (
        "Attack accuracy against MemGuard's budget. Bands are 95% intervals, hollow markers are "
        "published figures, and the dotted line is chance."
    )
    return Plot("accuracy_by_budget", caption, figure)


def _roc(results: Results, wanted: Curves) -> Plot:
    figure, axes = panels(len(wanted.panels), height=4, sharey=True)
    for panel, (title, defence) in zip(axes, wanted.panels, strict=True):
        splits = [results.of_defence(audit, defence)["curves"] for audit in wanted.audits]
        lines = {name: (FPR_GRID, np.mean([split[name] for split in splits], 0)) for name in SHOWN}
        roc_curves(panel, lines, wanted.non_members)
        panel.set_title(title)
    legend(figure, axes[0], 3 * len(axes))
    return Plot(
        "roc", "ROC curves on log scales, averaged over the splits. Dotted: chance.", figure
    )


def charts(results: Results, tables: list[Table], wanted: Curves) -> list[Plot]:
    published = against_published("membership_against_published", tables, "accuracy")
    return [_by_budget({table.id: table for table in tables}), _roc(results, wanted), *published]
