"""Which models of each architecture may be attacked, and which are held out."""

from dataclasses import dataclass

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.pools import PlannedModel
from pipeline_lib.studies.decomposition.settings import Roles


@dataclass(frozen=True)
class Needs:
    """The roles that some tables give to models."""

    equation_1: frozenset[int] = frozenset()
    """The positions of the architectures that need an original and an ensemble."""
    equation_2: bool = False

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(self.equation_1 | other.equation_1, self.equation_2 or other.equation_2)

    @property
    def architectures(self) -> int:
        return 2 if self.equation_2 or 1 in self.equation_1 else 1


@dataclass(frozen=True)
class Pool:
    """The first models may be attacked. The rest are held out from every attack."""

    position: int
    name: str
    attackable: list[PlannedModel]
    held_out: list[PlannedModel]


@dataclass(frozen=True)
class Group:
    """Models that are scored together."""

    name: str
    models: list[PlannedModel]


def _check_distinct(models: list[PlannedModel]) -> None:
    owners: dict[Artifact, str] = {}
    for model in models:
        if model.weights in owners:
            raise PerturblabError(f"{model.name} is the same model as {owners[model.weights]}.")
        owners[model.weights] = model.name


def assign(
    by_architecture: dict[str, list[PlannedModel]], roles: Roles, needs: Needs
) -> list[Pool]:
    _check_distinct([model for models in by_architecture.values() for model in models])
    pools = []
    for position, (name, models) in enumerate(by_architecture.items()):
        attacked, held_out = (roles.sources, roles.held_out) if needs.equation_2 else (0, 1)
        if position in needs.equation_1:
            attacked = max(attacked, 1 + roles.ensemble)
        if len(models) < attacked + held_out:
            raise PerturblabError(
                f"{name} has {len(models)} models, but its roles need {attacked + held_out}: "
                f"{attacked} to attack and {held_out} held out. "
                "Add models, or lower `decomposition.roles`."
            )
        pools.append(Pool(position, name, attackable=models[:attacked], held_out=models[attacked:]))
    return pools
