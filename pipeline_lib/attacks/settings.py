"""Settings of an attack."""

from typing import Literal

from pydantic import field_validator

from pipeline_lib.settings import Count, NonNegative, Options, Section

BUILT_IN_ATTACKS = {
    "ifgsm": "pipeline_lib.attacks.methods:ifgsm",
    "fgsm": "pipeline_lib.attacks.methods:fgsm",
    "pgd": "pipeline_lib.attacks.methods:pgd",
    "mifgsm": "pipeline_lib.attacks.methods:mifgsm",
    "difgsm": "pipeline_lib.attacks.methods:difgsm",
    "relay": "pipeline_lib.attacks.relay:relay",
}
Norm = Literal["linf", "l2"]
Average = Literal["logits", "losses"]


class AttackSettings(Section):
    method: str = "ifgsm"
    """`ifgsm`, `fgsm`, `pgd`, `mifgsm`, `difgsm`, `relay` or `file.py:function`."""
    epsilon: NonNegative = 0.03
    """The radius, in the units of `pixel_range`. A fraction such as `8/255` is accepted."""
    iterations: Count = 10
    """Gradient steps. `fgsm` always takes one."""
    norm: Norm = "linf"
    """The norm that `epsilon` bounds."""
    average: Average = "logits"
    """What an ensemble averages."""
    options: Options = {}
    """Keyword arguments of the method."""

    @field_validator("method")
    @classmethod
    def _known(cls, method: str) -> str:
        if method not in BUILT_IN_ATTACKS and ":" not in method:
            raise ValueError(f"must be {', '.join(BUILT_IN_ATTACKS)} or file.py:function")
        return method
