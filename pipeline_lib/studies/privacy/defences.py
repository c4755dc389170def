"""The defences that a config can list."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from pipeline_lib.audit.settings import OutputDefence
from pipeline_lib.models.settings import DpSgd
from pipeline_lib.settings import Count, Options, Positive, Section


class MemGuard(Section):
    budget: Positive = 1
    """The bound on the expected L1 change of the scores."""


class TopK(Section):
    k: Count = 3
    """Scores that are kept."""


class Rounding(Section):
    decimals: Annotated[int, Field(ge=1, le=15)] = 1
    """Decimals that are kept."""


class Temperature(Section):
    temperature: Positive = 5
    """Divides the logits."""


class WeightDecay(Section):
    strength: Positive = 0.01
    """Takes the place of `training.weight_decay`."""


class EarlyStopping(Section):
    patience: Count = 3
    """Epochs with no lower loss on the spare records, after which the best one is kept."""


# Each kind's first setting, which may follow its name directly.
FIRST_SETTINGS = {
    "memguard": "budget",
    "top_k": "k",
    "rounding": "decimals",
    "temperature": "temperature",
    "weight_decay": "strength",
    "early_stopping": "patience",
    "dp_sgd": "epsilon",
}
KINDS = ["none", "label_only", *FIRST_SETTINGS, "options"]


class Defence(Section):
    """One of these is set, or for `none` none."""

    label_only: bool = False
    """Answer with the label alone."""
    memguard: MemGuard | None = None
    """Add MemGuard's noise to the scores."""
    top_k: TopK | None = None
    """Answer with the highest scores only."""
    rounding: Rounding | None = None
    """Round the scores."""
    temperature: Temperature | None = None
    """Flatten the scores."""
    weight_decay: WeightDecay | None = None
    """Train a network with more weight decay."""
    early_stopping: EarlyStopping | None = None
    """Stop a network's training early."""
    dp_sgd: DpSgd | None = None
    """Train a network with differential privacy."""
    options: Options = {}
    """Build the model with these in place of `model.options` of the same names."""

    @model_validator(mode="before")
    @classmethod
    def _spelt_out(cls, given: Any) -> Any:
        """From `memguard`, `{memguard: 0.5}` or `{memguard: {budget: 0.5}}`."""
        given = {given: None} if isinstance(given, str) else given
        if not isinstance(given, dict):
            return given
        if len(given) != 1 or not given.keys() <= set(KINDS):
            raise ValueError(f"each entry is one of {', '.join(KINDS)}, not {', '.join(given)!r}")
        ((kind, value),) = given.items()
        if kind in FIRST_SETTINGS and not isinstance(value, dict):
            return {kind: {} if value is None else {FIRST_SETTINGS[kind]: value}}
        if kind in ("none", "label_only") and not value:
            return {} if kind == "none" else {kind: True}
        return given

    @model_validator(mode="after")
    def _has_options(self) -> Self:
        if "options" in self.model_fields_set and not self.options:
            raise ValueError("`options` needs at least one of the builder's options")
        return self

    @property
    def name(self) -> str:
        """Its kind, its first setting, and any other that is not the default."""
        if self.options:
            return ", ".join(f"{key} {value}" for key, value in self.options.items())
        for kind, first in FIRST_SETTINGS.items():
            if settings := getattr(self, kind):
                shown = {first: getattr(settings, first)} | settings.model_dump(
                    exclude_defaults=True
                )
                values = [
                    f"{key} {value:g}".removeprefix(f"{kind} ") for key, value in shown.items()
                ]
                return f"{kind} ({', '.join(values)})"
        return "label_only" if self.label_only else "none"

    @property
    def on_outputs(self) -> OutputDefence | None:
        """Unless it is MemGuard, which takes a job for each model."""
        if self.top_k:
            return OutputDefence(kind="top k", strength=self.top_k.k)
        if self.rounding:
            return OutputDefence(kind="rounding", strength=self.rounding.decimals)
        if self.temperature:
            return OutputDefence(kind="temperature", strength=self.temperature.temperature)
        return OutputDefence(kind="label only") if self.label_only else None
