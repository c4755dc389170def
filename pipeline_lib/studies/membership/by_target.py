"""Declares the table that shows how much the choice of target matters."""

from pipeline_lib.reporting.declared import Labels
from pipeline_lib.studies.membership.experiments import Experiments
from pipeline_lib.studies.membership.specs import FitAccuracy, Measure, MembershipTable, OfRelease

ID = "targets"


def declare(experiments: Experiments, learned_p: MembershipTable) -> MembershipTable:
    """`learned_p` is the table of Experiment 2 with z = 1."""
    budgets, cells = experiments.study.budgets, list[tuple[Labels, Measure]]()
    non_linear = dict(learned_p.cells)[f"{budgets[0]:g}", "Non-Linear"]
    assert isinstance(non_linear, FitAccuracy)
    for shuffle in experiments.shuffles:
        lowest = OfRelease(
            releases=[shuffle.release], budget_position=len(budgets) - 1, name="own attack accuracy"
        )
        fits = [fit for fit in non_linear.fits if fit.target == shuffle.number]
        columns: dict[str, Measure] = {
            "model accuracy": lowest.model_copy(update={"name": "model accuracy"}),
            f"own attack, budget {budgets[-1]:g}": lowest,
            f"non-linear p, budget {budgets[0]:g}": FitAccuracy(fits=fits, by_vote=False),
        }
        cells += [((str(shuffle.number), name), measure) for name, measure in columns.items()]
    return MembershipTable(
        title="Each target on its own",
        caption="Each has its own shuffle of the records. The model's accuracy is on the audited "
        "non-members. The non-linear p has z = 1, and is averaged over that target's repeats.",
        keys=["target", "measure"],
        cells=cells,
    )
