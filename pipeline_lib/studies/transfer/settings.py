"""Settings of the transfer study."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline_lib.attacks.settings import Average, MethodName, Norm
from pipeline_lib.models.settings import check_builder
from pipeline_lib.settings import (
    Count,
    Distinct,
    ImageSize,
    Number,
    Options,
    Positive,
    Section,
    Seed,
    Several,
)

PRETRAINED = ("timm/", "torchvision/", "hf/")
Budgets = Annotated[Several[Annotated[Positive, Field(le=100)]], Field(max_length=20)]


def _one_or_more(given: Any) -> Any:
    return [given] if isinstance(given, str | dict) else given


class Labels(Section):
    file: str
    """A table with a header and a row for each image. Images are taken in its order."""
    image: str = "image"
    """The column of file names, with or without their suffix."""
    label: str = "label"
    """The column of classes: numbers, ImageNet's names such as `n01440764`, or other names."""
    target: str = ""
    """The column of target classes. Empty: a targeted attack draws them at random."""
    first: Annotated[int, Field(ge=0, le=1)] = 0
    """The number of the first class in this file."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) else given


class Model(Section):
    name: str = ""
    """The name in tables. Empty: `checkpoint`, or else `builder`."""
    builder: str
    """`timm/NAME`, `torchvision/NAME`, `hf/OWNER/NAME`, or any of `decomposition`'s builders."""
    options: Options = {}
    """Keyword arguments of the builder."""
    checkpoint: str = ""
    """Trained weights. Empty: the library's pretrained ones, or those that your function loads."""
    weights_key: str = ""
    """Where the checkpoint has several sets of weights, the one to take."""
    mean: Several[Number] = []
    """Subtracted from images in [0, 1] inside the model. Empty: a pretrained model's own."""
    std: Several[Positive] = []
    """The divisor that goes with `mean`."""
    size: ImageSize = None
    """To which the model scales its input. Empty: a pretrained model's own, or no scaling."""
    first: Annotated[int, Field(ge=0, le=1)] = 0
    """1 for a model whose first logit is a background class."""

    @property
    def is_pretrained(self) -> bool:
        return self.builder.startswith(PRETRAINED) and not self.checkpoint

    @property
    def title(self) -> str:
        return self.name or self.checkpoint or self.builder

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        return {"builder": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.is_pretrained:
            if self.options or self.weights_key:
                raise ValueError(f"{self.title} is pretrained, and takes no options or weights_key")
        else:
            check_builder(self.builder, self.options)
            if not self.checkpoint and ":" not in self.builder:
                raise ValueError(f"{self.title} needs a `checkpoint`")
        if bool(self.mean) != bool(self.std) or not (self.mean or self.is_pretrained):
            raise ValueError(
                f"{self.title} needs `mean` and `std`; 0 and 1 if it takes images in [0, 1]"
            )
        return self


class Attack(Section):
    name: str = ""
    """The name in tables. Empty: `method`."""
    method: MethodName
    """A built-in attack, `torchattacks/NAME`, `foolbox/NAME` or `file.py:function`."""
    iterations: Count | None = None
    """Gradient steps. Empty: 100 for `relay`, and 10 for the others."""
    options: Options = {}
    """Keyword arguments of the method."""
    budgets: Budgets | None = None
    """In place of the study's `budgets`."""

    @property
    def title(self) -> str:
        return self.name or self.method

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        return {"method": given} if isinstance(given, str) else given


class Universal(Section):
    images: Count = 200
    """At most so many images, which follow the scored ones, fit the perturbation."""
    passes: Count = 5
    """Over those images."""


Models = Annotated[list[Model], Field(max_length=50), BeforeValidator(_one_or_more)]
Attacks = Annotated[list[Attack], Field(min_length=1, max_length=50), BeforeValidator(_one_or_more)]


class Transfer(Section):
    data: str = ""
    """A folder or archive of images, or any source that `decomposition.data` takes."""
    labels: Labels | None = None
    """For images that are not in class folders."""
    images: Count = 1000
    """Attack and score at most so many."""
    skip: Annotated[int, Field(ge=0)] = 0
    """How many to pass over first."""
    image_size: ImageSize = None
    """Empty: the images' own, but at most 224 if a surrogate is pretrained."""
    channels: Count | None = None
    """As `decomposition.channels`."""
    classes: Distinct[str] | None = None
    """The names of the classes in label order."""
    surrogates: Models = []
    """The models that are attacked, together if there are several."""
    victims: Models = []
    """The models that are scored."""
    further_models: Models = []
    """Neither surrogates nor victims. They give the `data` direction of `transfer_components`."""
    attacks: Attacks = ["ifgsm", "mifgsm", "dim", "relay"]  # type: ignore[list-item]
    """Each is the name of a method, or a section."""
    direction: Attack = {"method": "relay", "iterations": 20}  # type: ignore[assignment]
    """The attack on the further models."""
    epsilon: Positive = 16 / 255
    """The radius, for images in [0, 1]."""
    norm: Norm = "linf"
    """The norm that `epsilon` bounds."""
    average: Average = "logits"
    """What an ensemble averages."""
    targeted: bool = False
    """Whether an attack must make the victim give the image's target class."""
    budgets: Budgets = [0.1, 0.3]
    """`transfer_budget` also runs each attack with these multiples of its gradients."""
    universal: Universal | None = None
    """With this section, even as `{}`, `transfer_universal` is made."""
    seed: Seed = 0
    """All randomness of the study derives from it."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.norm == "linf" and not 1 / 255 <= self.epsilon * (1 + 1e-6) < 1:
            raise ValueError("epsilon must be from 1/255 to under 1; for 16 of 255, write 16/255")
        lists: dict[str, Any] = {"victims": self.victims, "attacks": self.attacks}
        for key, listed in lists.items():
            titles = [each.title for each in listed]
            if twice := [title for title in titles if titles.count(title) > 1]:
                raise ValueError(f"two {key} are called {twice[0]}; give one a `name`")
        return self
