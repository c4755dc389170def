"""Settings of the decomposition study."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from pipeline_lib.config.base import (
    Count,
    Name,
    NonNegative,
    Number,
    Options,
    Positive,
    Section,
    Seed,
    Sweep,
)

BUILT_IN_NETWORKS = {
    "resnet18": "pipeline_lib.models.resnet:resnet18",
    "densenet121": "pipeline_lib.models.densenet:densenet121",
    "googlenet": "pipeline_lib.models.googlenet:googlenet",
    "senet18": "pipeline_lib.models.senet:senet18",
}
BUILT_IN_ATTACKS = {
    name: f"pipeline_lib.decomposition.attacks:{name}"
    for name in ("ifgsm", "fgsm", "pgd", "mifgsm", "difgsm")
} | {"relay": "pipeline_lib.decomposition.relay:relay"}
TableId = Literal[
    "table1",
    "table2",
    "table3",
    "table4",
    "table4_equation2",
    "table5",
    "table6",
    "table7",
    "table8",
    "controls",
    "scores",
    "table1_rotated",
    "table2_rotated",
    "transfer_matrix",
    "transfer_attacks",
]
EQUATION_2_TABLES = {"table4", "table4_equation2", "transfer_matrix"}
SECOND_NETWORK_TABLES = {"table2", "table2_rotated"}


class Architecture(Section):
    name: Name
    """The name in tables and file names."""
    builder: str = ""
    """A built-in network, `torchvision/NAME`, `timm/NAME` or `file.py:function`. Empty: `name`."""
    options: Options = Field(default_factory=dict)
    """Keyword arguments of the builder."""
    models: Count | None = None
    """How many seeds to train."""
    checkpoints: list[str] = Field(default_factory=list)
    """Trained weights to use in place of `models`: paths or glob patterns."""
    mean: Annotated[list[Number], Field(min_length=1)] = [0.5]
    """Subtracted from images in [0, 1] inside the model. One value, or one per channel."""
    std: Annotated[list[Positive], Field(min_length=1)] = [0.5]
    """The divisor that goes with `mean`."""

    @model_validator(mode="before")
    @classmethod
    def _builder_defaults_to_name(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and not raw.get("builder"):
            return raw | {"builder": raw.get("name", "")}
        return raw

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.models is None) == (not self.checkpoints):
            raise ValueError(f"{self.name} needs either `models` or `checkpoints`")
        if self.builder in BUILT_IN_NETWORKS:
            for option, value in self.options.items():
                values = value if isinstance(value, list) else [value]
                shaped = values and isinstance(value, list) == (option == "blocks")
                if not (shaped and all(isinstance(v, int) and v > 0 for v in values)):
                    raise ValueError(f"{option} of {self.name} takes positive whole numbers")
        elif ":" not in self.builder and not self.builder.startswith(("torchvision/", "timm/")):
            raise ValueError(
                f"unknown builder {self.builder!r}; use one of {', '.join(BUILT_IN_NETWORKS)}, "
                "torchvision/NAME, timm/NAME or file.py:function"
            )
        return self


class Training(Section):
    epochs: Count = 10
    """Passes over the training images. A last, partial batch is left out."""
    batch_size: Annotated[int, Field(ge=2)] = 128
    """Images per step of SGD."""
    learning_rate: Positive = 0.1
    """The rate, or its peak."""
    schedule: Literal["constant", "one_cycle"] = "constant"
    """`one_cycle` rises linearly for a fifth of the steps, then falls linearly to zero."""
    momentum: Annotated[NonNegative, Field(lt=1)] = 0.9
    """Of SGD."""
    weight_decay: NonNegative = 5e-4
    """Of SGD, on every parameter."""
    crop_padding: Annotated[int, Field(ge=0)] = 4
    """Black pixels added on each side before a random crop."""
    flip: bool = True
    """Mirror half of the images."""


class Attack(Section):
    method: str = "ifgsm"
    """`ifgsm`, `fgsm`, `pgd`, `mifgsm`, `difgsm`, `relay` or `file.py:function`."""
    epsilon: NonNegative = 0.03
    """The radius, in the units of `pixel_range`. A fraction such as `8/255` is accepted."""
    iterations: Count = 10
    """Gradient steps. `fgsm` always takes one."""
    norm: Literal["linf", "l2"] = "linf"
    """The norm that `epsilon` bounds."""
    average: Literal["logits", "losses"] = "logits"
    """What an ensemble averages."""
    options: Options = Field(default_factory=dict)
    """Keyword arguments of the method."""

    @field_validator("method")
    @classmethod
    def _known(cls, method: str) -> str:
        if method not in BUILT_IN_ATTACKS and ":" not in method:
            raise ValueError(f"must be {', '.join(BUILT_IN_ATTACKS)} or file.py:function")
        return method


class Roles(Section):
    ensemble: Count = 9
    """Equation 1: models attacked for `nr`, after the original."""
    originals: Annotated[int, Field(ge=2)] = 3
    """How many models take a turn as the original in the rotated tables."""
    sources: Count = 4
    """Equation 2: models attacked per architecture."""
    held_out: Count = 4
    """Equation 2: held-out models scored per architecture."""


class Sweeps(Section):
    ratios: Sweep[Positive] = [2, 1.5, 1, 0.5]
    """Table 3: weight of `nr` over weight of `noise`."""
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
    image_size: tuple[Count, Count] | None = None
    """Class folders: scale and centre-crop every image to this height and width."""
    channels: Count | None = None
    """Class folders: 1 or 3 (the default). Arrays: tells the channel axis where shapes do not."""
    classes: Sweep[str] | None = None
    """Class folders: their names in label order. Empty: sorted by name."""
    pixel_range: tuple[Number, Number] = (-1, 1)
    """Black and white, in the units of epsilon and of every perturbation."""
    seed: Seed = 0
    """All randomness of the study derives from it."""
    architectures: Annotated[list[Architecture], Field(min_length=1)] = [
        Architecture(name=name, models=models)
        for name, models in zip(BUILT_IN_NETWORKS, (15, 15, 8, 8), strict=True)
    ]
    """The first gives Tables 1, 3 and 5 to 8, the second Table 2, and all of them Table 4."""
    tables: Sweep[TableId] | None = None
    """The tables to make, beside `accuracy`. Empty: all that the architectures allow."""
    training: Training = Training()
    attack: Attack = Attack()
    roles: Roles = Roles()
    sweeps: Sweeps = Sweeps()

    @property
    def wanted(self) -> list[str]:
        barred = (EQUATION_2_TABLES | SECOND_NETWORK_TABLES) if len(self.architectures) < 2 else ()
        chosen = self.tables or [table for table in get_args(TableId) if table not in barred]
        return [table for table in get_args(TableId) if table in chosen]

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [architecture.name.casefold() for architecture in self.architectures]
        wanted, size = set(self.wanted), self.roles.ensemble + 1
        if len(set(names)) < len(names):
            raise ValueError("two architectures have the same name")
        if self.pixel_range[0] >= self.pixel_range[1]:
            raise ValueError("pixel_range must rise from black to white")
        if len(names) < 2 and (barred := wanted & (EQUATION_2_TABLES | SECOND_NETWORK_TABLES)):
            raise ValueError(f"{min(barred)} needs at least two architectures")
        largest = max(self.attack.epsilon, *(self.sweeps.epsilons if "table6" in wanted else [0]))
        if self.attack.norm == "linf" and largest >= self.pixel_range[1] - self.pixel_range[0]:
            raise ValueError(f"epsilon {largest:g} spans all of pixel_range; for 8 of 255, "
                             "write 8/255")  # fmt: skip
        if "table8" in wanted and max(self.sweeps.model_counts) > size:
            raise ValueError(f"sweeps.model_counts may not exceed roles.ensemble + 1 = {size}")
        if wanted & {"table1_rotated", "table2_rotated"} and self.roles.originals > size:
            raise ValueError(f"roles.originals may not exceed roles.ensemble + 1 = {size}")
        if "transfer_attacks" in wanted and size < 3:
            raise ValueError("transfer_attacks needs roles.ensemble of at least 2, to tune on")
        return self
