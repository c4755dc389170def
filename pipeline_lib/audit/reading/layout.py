"""What the user says of a file's columns, and the names that they are otherwise known by."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pipeline_lib.audit.catalogue import Kind
from pipeline_lib.data.cells import tidy
from pipeline_lib.errors import PerturblabError

NONE = "none"
# The first name of each wins over the others.
MEMBER = ["member", "members", "membership", "is_member", "in_train", "in_training", "is_train"]
MEMBER += ["train", "split", "set", "subset", "partition"]
LABEL = ["label", "labels", "y", "y_true", "ytrue", "y_train", "y_test", "true", "truth", "target"]
LABEL += ["targets", "class", "actual", "obs", "observed", "outcome", "ground_truth", "true_label"]
LABEL += ["true_class"]
# Beside a column `label` or `member`, these may be what is meant.
TRUTH = re.compile(r"y_?true|true(_label|_class)?|truth|ground_truth|actual|obs(erved)?")
SPLIT = ("split", "set", "subset", "partition")
PERSON = re.compile(
    r"id|name|email|(person|patient|subject|user|participant|customer|client|group)(_?(id|name))?"
)

_LEADS = "(y_?)?(pred_|predicted_|predict_)?"
PROBABILITY = re.compile(f"{_LEADS}(p|probs?|probas?|probability|probabilities)(_class)?")
LOGIT = re.compile(f"{_LEADS}(logits?|log_?odds|decision(_function)?|margin)")
LOG_PROBABILITY = re.compile(f"{_LEADS}log_?(p|probs?|probas?|probability|probabilities)")
SCORE = re.compile(f"{_LEADS}(scores?|outputs?|softmax)")
PREDICTION = re.compile(r"(y_?)?(preds?|predictions?|predicted|hat|fitted)(_(label|class|value))?")
LOSS = re.compile(r"(log_?)?loss(es)?|nll|perplexity|ppl|cross_?entropy|mse|(squared|abs)_error")
CONFIDENCE = re.compile(
    r"conf(idence)?|prediction_score|(max|top|true)_(p|prob|proba)|p(rob)?_true|log_?lik(elihood)?"
)
OF_CLASSES = (PROBABILITY, LOGIT, LOG_PROBABILITY, SCORE, PREDICTION)


def plain(name: str) -> str:
    """`.pred class` as `pred_class`."""
    return re.sub(r"[\W_]+", "_", name).strip("_")


def matching(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(plain(name))]


@dataclass(frozen=True)
class Layout:
    scores: str | None = None
    """A column or array, the prefix of several, or their names with commas between."""
    kind: Kind = "auto"
    member: str | None = None
    label: str | None = None
    classes: Sequence[str] | None = None
    first_label: int | None = None
    group: str | None = None
    by: Sequence[str] = ()

    @property
    def texts(self) -> set[str]:
        """The columns that the user named, other than scores."""
        return {tidy(name) for name in (self.member, self.label, self.group, *self.by) if name}

    def is_text(self, name: str) -> bool:
        is_usual = plain(name) in (*MEMBER, *LABEL) or PERSON.fullmatch(plain(name))
        return bool(is_usual) or name in self.texts

    def is_known(self, name: str) -> bool:
        stems = {plain(name), re.sub(r"_?\d+$", "", plain(name)), plain(name).split("_")[0]}
        is_score = any(p.fullmatch(stem) for p in (*OF_CLASSES, LOSS, CONFIDENCE) for stem in stems)
        is_given = any(
            name.startswith(tidy(part)) for part in (self.scores or "").split(",") if part
        )
        return is_score or is_given or self.is_text(name)


def require(names: Iterable[str], wanted: str, option: str) -> str:
    if tidy(wanted) not in (names := list(names)):
        shown = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
        raise PerturblabError(f"{option} names {wanted!r}, but the file has {shown}.")
    return tidy(wanted)


def find(names: Iterable[str], given: str | None, usual: Sequence[str], option: str) -> str | None:
    """The column that the user named, or else the one with a usual name."""
    names = list(names)
    if given:
        return None if tidy(given) == NONE and NONE not in names else require(names, given, option)
    found = [name for name in names if plain(name) in usual]
    if usual[0] in found:
        return usual[0]
    if len(found) > 1:
        raise PerturblabError(f"Say with {option} whether to use {' or '.join(map(repr, found))}.")
    return found[0] if found else None
