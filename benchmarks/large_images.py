"""Memory on 5,000 images of 224x224. It takes 40 GB of disk."""

import tempfile
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from benchmarks.commands import HEADER, PERTURBLAB
from benchmarks.harness import watch
from pipeline_lib.data.digits import load_digits

SIDE, COUNTS = 224, {"train": 1000, "test": 5000}
# So small that the run shows the memory of the images, and not of a network.
NETWORK = """
from torch import nn

def build(num_classes):
    layers = [nn.Conv2d(3, 16, 14, 14), nn.BatchNorm2d(16), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(16**3, num_classes))
"""
STUDY = {
    "data": "images",
    "test_images": COUNTS["test"],
    "architectures": [{"name": "small", "builder": "network.py:build", "models": 3}],
    "training": {"epochs": 2, "learning_rate": 0.003, "flip": False},
    "attack": {"iterations": 2},
    "roles": {"ensemble": 1},
    "tables": ["table1"],
}


def save_inputs(folder):
    pixels, labels = load_digits()
    for split, count in COUNTS.items():
        for number in range(count):
            row = number % len(labels)
            path = folder / f"images/{split}/{labels[row]}/{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((pixels[row] * 255).astype(np.uint8)).resize((SIDE, SIDE)).save(path)
    (folder / "network.py").write_text(NETWORK)
    config = {"name": "large", "studies": ["decomposition"], "decomposition": STUDY}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))


def run():
    print(HEADER)
    with tempfile.TemporaryDirectory() as name:
        save_inputs(folder := Path(name))

        def timed(label, *arguments):
            seconds, peak = watch([PERTURBLAB, *arguments], folder, shared_once=True)
            print(f"| {label} | {seconds:.0f} | {peak / 1e6:.0f} |", flush=True)

        timed(f"Table 1, figures and perturbations of {COUNTS['test']:,} images of 224x224", "run")
        file = "results/large/perturbations/small.h5"
        timed("`perturblab export` of them", "export", file, "--out", "png")
