"""Settings of an attack."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from pipeline_lib.errors import PerturblabError
from pipeline_lib.settings import Count, NonNegative, Options, Section

_PUBLISHED = ("ifgsm", "fgsm", "pgd", "mifgsm", "difgsm", "dim", "tim", "vmifgsm", "sia", "bsr")
BUILT_IN_ATTACKS = {
    **{name: f"pipeline_lib.attacks.methods:{name}" for name in (*_PUBLISHED, "cwa")},
    "relay": "pipeline_lib.attacks.relay:relay",
    "combined": "pipeline_lib.attacks.loop:combined",
}
LIBRARIES = {
    "torchattacks": "pipeline_lib.attacks.foreign:from_torchattacks",
    "foolbox": "pipeline_lib.attacks.foreign:from_foolbox",
}
# How many gradients VMI-FGSM, SIA and BSR average in a step, as published.
SAMPLES = 20
Norm = Literal["linf", "l2"]
Average = Literal["logits", "losses"]


def check_method(method: str) -> str:
    library, _, name = method.partition("/")
    if not (method in BUILT_IN_ATTACKS or ":" in method or (library in LIBRARIES and name)):
        raise PerturblabError(
            f"the method must be {', '.join(BUILT_IN_ATTACKS)}, torchattacks/NAME, foolbox/NAME "
            "or file.py:function"
        )
    return method


MethodName = Annotated[str, AfterValidator(check_method)]


class AttackSettings(Section):
    method: MethodName = "ifgsm"
    """A built-in attack, `torchattacks/NAME`, `foolbox/NAME` or `file.py:function`."""
    epsilon: NonNegative = 0.03
    """The radius, in the units of `pixel_range`. A fraction such as `8/255` is accepted."""
    iterations: Count = 10
    """Gradient steps. `fgsm` always takes one."""
    norm: Norm = "linf"
    """The norm that `epsilon` bounds."""
    average: Average = "logits"
    """What an ensemble averages."""
    targeted: bool = False
    """Whether each image is pushed to another class, drawn at random."""
    options: Options = {}
    """Keyword arguments of the method."""
