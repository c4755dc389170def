"""An audit's findings in plain words, for the terminal and the report alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pipeline_lib.audit.bounds import EPSILON_CONFIDENCE
from pipeline_lib.audit.catalogue import KNOWN, LABELS, REFERENCES, SHADOW
from pipeline_lib.audit.result import Findings

HAS = {
    LABELS: "sees only the model's predicted labels",
    SHADOW: "can train a similar model on other data",
    REFERENCES: "can train similar models on parts of these records",
    KNOWN: "already knows about some other records whether they were used",
}
NAMED_SUBGROUPS = 3


def _about(count: float) -> str:
    """To two significant digits."""
    return f"{float(f'{count:.2g}'):,.0f}"


def _how_often(share: float) -> str:
    if share < 0.001:
        return "less than 1 time in 1,000"
    if share < 0.15:
        return f"about 1 time in {_about(1 / share)}"
    return f"about {100 * share:.0f} times in 100"


def finding(result: Findings) -> str:
    if result.leaks:
        return (
            f"Membership leaks. The model's outputs help to tell which {result.noun} it was "
            "trained on (its members)."
        )
    return (
        f"No leak found. No attack did better than guessing which of {sum(result.sizes):,} "
        f"{result.noun} the model was trained on (its members)."
    )


def harm(result: Findings) -> str:
    if not result.leaks:
        highest = result.attacks.auc_high.iloc[:-1].max()
        blind = " They had no true labels, and so miss most leaks." * (
            "correctness" in result.skipped
        )
        return (
            "None of these attacks singles anyone out. That is no guarantee: their AUC could be up "
            f"to {highest:.3f} (guessing gives 0.5), and a stronger attack could find more.{blind}"
        )
    among = "if half of the candidates are members"
    if exposure := result.exposure:
        attacker = result.attacks.set_index("attack").attacker[exposure.attack]
        singled, members = exposure.singled, result.sizes[0]
        return (
            f"An attacker who {HAS[attacker]} could single out about "
            f"{singled.tpr * members:,.0f} of the {members:,} members tested "
            f"({singled.tpr:.1%}). Naming them, she would be wrong {_how_often(singled.wrong)}, "
            f"{among}."
        )
    best = result.leaking.loc[(result.leaking.accuracy - 0.5).abs().idxmax()]
    return (
        "No attack singles out members with 9 chances in 10 of being right. Judging everyone, an "
        f"attacker who {HAS[best.attacker]} would be wrong "
        f"{_how_often(min(best.accuracy, 1 - best.accuracy))}, {among}. Guessing is wrong 50 times."
    )


def quality(result: Findings) -> Iterator[str]:
    if result.quality:
        name, *values = result.quality
        inside, outside = (f"{v:.1%}" if name == "accuracy" else f"{v:.4g}" for v in values)
        yield f"The model's {name} is {inside} on members and {outside} on non-members."


def subgroups(result: Findings) -> Iterator[str]:
    for column, rows in result.subgroups.groupby("column", sort=False):
        if len(found := rows[rows.leaks].nlargest(NAMED_SUBGROUPS, "auc")):
            worst = ", ".join(f"{row.value!r} (AUC {row.auc:.3f})" for row in found.itertuples())
            share = f"{rows.leaks.sum()} of {len(rows)}"
            yield f"By {column}, a leak was found in {share} subgroups. The highest: {worst}."


def epsilon(result: Findings) -> str:
    level = f"with {EPSILON_CONFIDENCE:.0%} confidence, at delta {result.delta:g}"
    if not result.epsilon:
        return f"These attacks rule out no value of differential privacy's epsilon ({level})."
    return f"Differential privacy's epsilon is at least {result.epsilon:.2f} ({level})."


def _strongest(row: Any) -> str:
    turned = " (the attacker would turn this score round)" if row.auc_high < 0.5 else ""
    rate = "" if pd.isna(row.tpr_at_1pct_fpr) else f", TPR {row.tpr_at_1pct_fpr:.1%} at 1% FPR"
    asked = f" and {row.queries:,} queries a record" * (row.queries > 1)
    return (
        f"  {row.attack}, with {row.attacker}{asked}: AUC {row.auc:.3f} ({row.auc_low:.3f} to "
        f"{row.auc_high:.3f}){turned}, balanced accuracy {row.accuracy:.3f}{rate}."
    )


def verdict(result: Findings) -> Iterator[str]:
    yield from (finding(result), *result.doubts, harm(result), *quality(result))
    if result.leaks:
        yield "Each attacker's strongest attack (guessing gives 0.5):"
        yield from map(_strongest, result.leaking.drop_duplicates("attacker").itertuples())
    yield from (*subgroups(result), epsilon(result))
    yield f"Control with shuffled membership: AUC {result.attacks.auc.iloc[-1]:.3f}."
    yield from result.notes
    yield from not_run(result)


def not_run(result: Findings) -> Iterator[str]:
    yield from (f"Not run: {attack} needs {needs}." for attack, needs in result.skipped.items())


@dataclass(frozen=True)
class Gate:
    """The user's limits."""

    auc: float | None = None
    epsilon: float | None = None

    def checks(self, result: Findings) -> Iterator[tuple[bool, str]]:
        """For each limit that is set, whether the model passes, and why."""
        if self.auc is not None:
            yield result.leak <= self.auc, self._on_auc(result, self.auc)
        if self.epsilon is not None:
            claim = f"the claimed epsilon of {self.epsilon:g}"
            if result.epsilon > self.epsilon:
                yield (
                    False,
                    f"Claim FAILED: the lower bound of {result.epsilon:.2f} refutes {claim}.",
                )
            else:
                yield True, f"Claim not refuted: nothing here contradicts {claim}, or proves it."

    def passes(self, result: Findings) -> bool:
        return all(passed for passed, _ in self.checks(result))

    @staticmethod
    def _on_auc(result: Findings, limit: float) -> str:
        if result.leak <= limit:
            return f"Gate passed: no leak was found above the limit, an AUC of {limit:g}."
        if (area := 0.5 + abs(result.leaking.auc.iloc[0] - 0.5)) > limit:
            return f"Gate FAILED: an attack has an AUC of {area:.3f}, above the limit of {limit:g}."
        return (
            f"Gate FAILED: the AUC of {area:.3f} is within the limit of {limit:g}, but some "
            f"{result.noun} are as exposed as they would be at an AUC of {result.leak:.3f}."
        )


def advice(result: Findings) -> Iterator[str]:
    if "correctness" in result.skipped:
        yield "Add each record's true label. Without them the attacks miss most leaks."
    if "lira_online" in result.skipped:
        yield (
            "Audit again with reference models, trained as this one was on random halves of these "
            "records. They allow the strongest attacks, so without them a leak is understated."
        )
    if not result.leaks:
        if min(result.sizes) < 5000:
            yield "Test more records. It takes 5,000 non-members to resolve the rarest mistakes."
        yield "Audit again whenever the model is retrained."
        return
    if result.exposed.any():
        yield (
            "Look at the members that records.csv marks as exposed: unusual, mislabelled or "
            "duplicated records are typical. Removing them can expose others, so audit again."
        )
    if result.subgroups.leaks.any():
        yield "Weigh the harm for the subgroups that leak most. The overall figure hides it."
    yield (
        "Make the model fit its training data less closely: stop earlier, regularise more, use "
        "larger leaves in trees, or train on more data."
    )
    yield (
        "For a guarantee, train with differential privacy. Rounding the scores, or answering with "
        "labels alone, hides less than it seems to."
    )
    yield "Until then, limit who can query the model and see its scores."
