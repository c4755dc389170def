"""Each table by its id, with the function that declares its experiments and layout."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pipeline_lib.studies.decomposition.experiments import Experiments
from pipeline_lib.studies.decomposition.roles import Needs
from pipeline_lib.studies.decomposition.specs import DecompositionTable
from pipeline_lib.studies.decomposition.tables import contest, equation_1, equation_2


@dataclass(frozen=True)
class Declaration:
    declare: Callable[[Experiments], DecompositionTable]
    needs: Needs
    comes_with: str = ""
    """Another table, whose presence in `tables` asks for this one too."""
    uses: tuple[str, ...] = ("method", "epsilon")
    """The settings of the configured attack that hold for all of its cells."""


FIRST, SECOND = Needs(frozenset([0])), Needs(frozenset([1]))
EVERY_ARCHITECTURE = Needs(equation_2=True)
TABLES = {
    "accuracy": Declaration(equation_2.accuracy, Needs(), uses=()),
    "table1": Declaration(partial(equation_1.noise, position=0), FIRST),
    "table1_by_model": Declaration(equation_1.by_model, FIRST, comes_with="table1"),
    "table2": Declaration(partial(equation_1.noise, position=1), SECOND),
    "table3": Declaration(equation_1.recombinations, FIRST),
    "coefficients": Declaration(equation_1.coefficients, FIRST, comes_with="table3"),
    "table4": Declaration(equation_2.architectures, EVERY_ARCHITECTURE),
    "table4_equation2": Declaration(equation_2.architectures_as_printed, EVERY_ARCHITECTURE),
    "table5": Declaration(equation_1.alphas, FIRST),
    "table6": Declaration(equation_1.epsilons, FIRST, uses=("method",)),
    "table7": Declaration(equation_1.iterations, FIRST),
    "table8": Declaration(equation_1.model_counts, FIRST),
    "controls": Declaration(equation_1.controls, FIRST),
    "scores": Declaration(equation_1.scores, FIRST),
    "table1_rotated": Declaration(partial(equation_1.rotated, position=0), FIRST),
    "table2_rotated": Declaration(partial(equation_1.rotated, position=1), SECOND),
    "transfer_matrix": Declaration(equation_2.transfer_matrix, FIRST | SECOND | EVERY_ARCHITECTURE),
    "transfer_attacks": Declaration(contest.transfer_attacks, FIRST, uses=("epsilon",)),
    "transfer_attacks_by_model": Declaration(
        contest.by_model, FIRST, comes_with="transfer_attacks", uses=("epsilon",)
    ),
}
