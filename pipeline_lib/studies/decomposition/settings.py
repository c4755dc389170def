"""Settings of the decomposition study."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from pipeline_lib.attacks.settings import AttackSettings
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.settings import Architecture, Training
from pipeline_lib.settings import (
    Count,
    Distinct,
    ImageSize,
    JobCount,
    NonNegative,
    Number,
    Ratio,
    Section,
    Seed,
    Sweep,
)


class Roles(Section):
    ensemble: JobCount = 9
    """Equation 1: models attacked for `nr`, after the original."""
    originals: Annotated[int, Field(ge=2)] = 3
    """How many models take a turn as the original in the rotated tables."""
    sources: Count = 4
    """Equation 2: models attacked per architecture."""
    held_out: Count = 4
    """Equation 2: held-out models scored per architecture."""


class Sweeps(Section):
    ratios: Sweep[Ratio] = [2, 1.5, 1, 0.5]
    """Table 3: weight of `nr` over weight of `noise`, as `2` or `2:1`."""
    alphas: Sweep[NonNegative] = [0.1, 0.5, 0.8, 1, 1.2, 1.5, 2]
    """Table 5: multiples of the projection taken from `dx`."""
    epsilons: Sweep[NonNegative] = [0.01, 0.03, 0.06]
    """Table 6."""
    iterations: Sweep[Count] = [5, 10, 100]
    """Table 7."""
    model_counts: Sweep[Annotated[int, Field(ge=2)]] = [3, 5, 10]
    """Table 8: the original and the ensemble together."""


class Decomposition(Section):
    data: str = "cifar10"
    """`cifar10`, `cifar100`, `digits`, or the path of a folder, archive, .npz or HDF5 file."""
    train_images: Count | None = None
    """Train on at most so many images. Empty: all."""
    test_images: Count = 2000
    """Attack and score at most so many test images."""
    tuning_images: Count = 500
    """At most so many further images, which no table scores, tune `transfer_attacks`."""
    image_size: ImageSize = None
    """Class folders: scale and centre-crop every image to `[height, width]`, or to one side."""
    channels: Count | None = None
    """Class folders: 1 or 3 (the default). Arrays: tells the channel axis where shapes do not."""
    classes: Distinct[str] | None = None
    """Class folders: their names in label order. Empty: sorted by name."""
    pixel_range: tuple[Number, Number] = (-1, 1)
    """Black and white, in the units of epsilon and of every perturbation."""
    seed: Seed = 0
    """All randomness of the study derives from it."""
    architectures: Annotated[list[Architecture], Field(min_length=1, max_length=20)] = [
        Architecture(name="resnet18", models=15),
        Architecture(name="densenet121", models=15),
        Architecture(name="googlenet", models=8),
        Architecture(name="senet18", models=8),
    ]
    """The first gives Tables 1, 3 and 5 to 8, the second Table 2, and all of them Table 4."""
    tables: Distinct[str] | None = None
    """The tables to make, beside `accuracy`. Empty: all that the architectures allow."""
    training: Training = Training()
    attack: AttackSettings = AttackSettings()
    roles: Roles = Roles()
    sweeps: Sweeps = Sweeps()

    @field_validator("tables", "classes", mode="before")
    @classmethod
    def _empty_list(cls, given: Any) -> Any:
        return None if given == [] else given

    def check_epsilon(self, epsilon: float) -> None:
        if self.attack.norm == "linf" and epsilon >= self.pixel_range[1] - self.pixel_range[0]:
            raise PerturblabError(
                f"epsilon {epsilon:g} spans all of pixel_range; for 8 of 255, write 8/255"
            )

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [architecture.name.casefold() for architecture in self.architectures]
        if len(set(names)) < len(names):
            raise ValueError("two architectures have the same name")
        if self.pixel_range[0] >= self.pixel_range[1]:
            raise ValueError("pixel_range must rise from black to white")
        self.check_epsilon(self.attack.epsilon)
        return self
