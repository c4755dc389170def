"""Settings of networks and of their training."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from pipeline_lib.settings import (
    Count,
    JobCount,
    Name,
    NonNegative,
    Number,
    Options,
    Positive,
    Section,
    Several,
)

BUILT_IN_NETWORKS = {
    "resnet18": "pipeline_lib.models.resnet:resnet18",
    "densenet121": "pipeline_lib.models.densenet:densenet121",
    "googlenet": "pipeline_lib.models.googlenet:googlenet",
    "senet18": "pipeline_lib.models.senet:senet18",
}
Share = Annotated[Positive, Field(le=1)]


def check_builder(builder: str, options: dict[str, Any], also: Sequence[str] = ()) -> None:
    """`also` are further networks known by name."""
    if builder in (*BUILT_IN_NETWORKS, *also):
        for option, value in options.items():
            values = value if isinstance(value, list) else [value]
            shaped = values and isinstance(value, list) == (option in ("blocks", "hidden"))
            if not (shaped and all(type(v) is int and 0 < v <= 4096 for v in values)):
                raise ValueError(f"{option} of {builder} takes positive whole numbers, up to 4096")
    elif ":" not in builder and not builder.startswith(("torchvision/", "timm/")):
        raise ValueError(
            f"unknown builder {builder!r}; use one of {', '.join([*BUILT_IN_NETWORKS, *also])}, "
            "torchvision/NAME, timm/NAME or file.py:function"
        )


class Normalising(Section):
    mean: Annotated[Several[Number], Field(min_length=1)] = [0.5]
    """Subtracted from images in [0, 1] inside the model. One value, or one per channel."""
    std: Annotated[Several[Positive], Field(min_length=1)] = [0.5]
    """The divisor that goes with `mean`."""


class Architecture(Normalising):
    name: Name
    """The name in tables and file names."""
    builder: str = ""
    """A built-in network, `torchvision/NAME`, `timm/NAME` or `file.py:function`. Empty: `name`."""
    options: Options = {}
    """Keyword arguments of the builder."""
    models: JobCount | None = None
    """How many seeds to train."""
    checkpoints: Several[str] = []
    """Trained weights to use in place of `models`: paths or glob patterns."""
    weights_key: str = ""
    """Where a checkpoint has several sets of weights, the one to take, such as `state_dict_ema`."""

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
        check_builder(self.builder, self.options)
        return self


class Training(Section):
    epochs: Count = 10
    """Passes over the training set. A last, partial batch is left out."""
    batch_size: Annotated[int, Field(ge=2)] = 128
    """Images or rows per step of SGD."""
    learning_rate: Positive = 0.1
    """The rate, or its peak."""
    schedule: Literal["constant", "one_cycle"] = "constant"
    """`one_cycle` rises linearly for a fifth of the steps, then falls linearly to zero."""
    momentum: Annotated[NonNegative, Field(lt=1)] = 0.9
    """Of SGD."""
    weight_decay: NonNegative = 5e-4
    """Of SGD, on every parameter."""
    crop_padding: Annotated[int, Field(ge=0, le=1024)] = 4
    """Black pixels added on each side before a random crop."""
    flip: bool = True
    """Mirror half of the images."""


class DpSgd(Section):
    """It takes the place of `training`: plain SGD at a rate that falls to zero, with no crops."""

    epsilon: Annotated[Positive, Field(le=100)] = 8
    """The noise is set so that training spends at most this."""
    delta: Annotated[Positive, Field(lt=1)] = 1e-5
    """The delta that goes with `epsilon`."""
    max_grad_norm: Positive = 1
    """Each record's gradient is clipped to this length."""
    epochs: Count = 30
    """Passes over the training records."""
    batch_size: Annotated[int, Field(ge=16)] = 256
    """At most so many records per step, on average."""
    learning_rate: Positive | None = None
    """At the start. Empty: lower where there is more noise."""


class Descent(Section):
    """Plain SGD."""

    epochs: Count = 400
    """Passes over the training records."""
    learning_rate: Positive = 0.01
    """Of plain SGD."""
    decay_after: Share = 0.75
    """The share of the epochs after which the rate drops to a tenth."""
    batch_size: Count = 64
    """Records per step."""
