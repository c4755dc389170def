"""Attacks from ResNet18 on the NIPS 2017 images, beside a checkout of TransferAttack."""

import random
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import best_device, measure
from pipeline_lib import api
from pipeline_lib.attacks.rounding import rounded
from pipeline_lib.attacks.scores import average
from pipeline_lib.cli import PRESETS
from pipeline_lib.config import validate
from pipeline_lib.config.reading import read_file
from pipeline_lib.data.images import read_images
from pipeline_lib.data.specs import LabelFile, Reading, Sample
from pipeline_lib.models.pretrained import fetch

STUDY = validate(read_file(PRESETS["transfer"])).transfer
IMAGES = 40
# Ours with its iterations, and the attack of theirs that it is set beside.
PAIRS = [("mifgsm", 10, "mifgsm"), ("dim", 10, "dim"), ("bsr", 10, "bsr")]
PAIRS += [("relay", 50, "bsr"), ("relay", 100, "bsr")]


def _sample(folder):
    columns = STUDY.labels.model_dump(exclude={"file"})
    labels = LabelFile(content="", path=str(folder / "images.csv"), **columns)
    reading = Reading(labels=labels, for_pretrained=True)
    found = read_images(folder / "images", Sample(split="test", count=IMAGES), reading)
    return torch.from_numpy(found.read(slice(None))) / 255, torch.from_numpy(found.labels)


def _model(name):
    found = fetch(name)
    return api.Normalised(found.network, found.mean, found.std).eval().to(best_device())


def _theirs(checkout, method, model):
    sys.path.insert(0, str(checkout))
    import transferattack

    class OnThisDevice(transferattack.load_attack_class(method)):
        def load_model(self, _):
            return model.requires_grad_(False)

    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    attack = OnThisDevice("", epsilon=STUDY.epsilon, alpha=STUDY.epsilon / 10)
    # It draws one transform for a batch, and BSR makes 20 copies of it. Small batches suit a CPU.
    batch = 32 if torch.cuda.is_available() else 1 if method == "bsr" else 4
    return lambda images, labels: torch.cat(
        [attack(*pair) for pair in zip(images.split(batch), labels.split(batch), strict=True)]
    )


def contestant(given, method, iterations, output):
    """With no `iterations`, it is theirs."""
    sample, model = _sample(given.nips2017), _model(STUDY.surrogates[0].builder)
    if iterations:
        attack = partial(
            api.attack, model, epsilon=STUDY.epsilon, method=method, iterations=iterations
        )
    else:
        attack = _theirs(given.transferattack, method, model)
    return lambda: torch.save(attack(*sample).cpu(), output)


def _percent(estimate):
    return "{:.1f} [{:.1f}, {:.1f}]".format(
        *(100 * x for x in (estimate.value, *estimate.interval))
    )


def run(given):
    (images, labels), victims = _sample(given.nips2017), [_model(v.builder) for v in STUDY.victims]

    def contest(method, iterations=None):
        with tempfile.TemporaryDirectory() as folder:
            timing = measure(contestant, given, method, iterations, path := Path(folder, "delta"))
            seen = rounded(
                images, torch.load(path), bounds=(0, 1), epsilon=STUDY.epsilon, norm="linf"
            )
        score = api.score(victims, images, seen - images, labels, check=False)
        return timing.seconds, average([each.success_rate for each in score.by_model])

    print("\n| Ours | Theirs | Our success | Theirs | Difference | Ours, s | Theirs, s | Ratio |")
    print("| --- | --- |" + " ---: |" * 6)
    rivals = {}
    for method, iterations, rival in PAIRS:
        rivals[rival] = rivals.get(rival) or contest(rival)
        (seconds, ours), (their_seconds, theirs) = contest(method, iterations), rivals[rival]
        cells = [
            f"`{method}`, {iterations} iterations",
            rival,
            *map(_percent, (ours, theirs, ours - theirs)),
        ]
        cells += [f"{seconds:.0f}", f"{their_seconds:.0f}", f"{their_seconds / seconds:.1f}x"]
        print(f"| {' | '.join(cells)} |", flush=True)
