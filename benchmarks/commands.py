"""Whole commands, as users type them."""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from benchmarks.harness import CORES, watch
from pipeline_lib.config import validate
from pipeline_lib.data.digits import load_digits

PERTURBLAB = Path(sys.executable).parent / "perturblab"
HEADER = "\n| Command | Seconds | Peak MB, all processes |\n| --- | ---: | ---: |"


def timed(label, folder, *arguments):
    seconds, peak = watch([PERTURBLAB, *arguments], folder)
    print(f"| {label} | {seconds:.1f} | {peak / 1e6:.0f} |", flush=True)


def save_image_folders(folder, count):
    """Ten classes of digits, each file a copy of one of a few hundred."""
    pixels, labels = load_digits()
    files = []
    for image in pixels[:500]:
        Image.fromarray((image * 255).astype(np.uint8)).save(buffer := io.BytesIO(), "png")
        files.append(buffer.getvalue())
    for label in range(10):
        (folder / str(label)).mkdir(parents=True)
    for number in range(count):
        (folder / str(labels[number % 500]) / f"{number}.png").write_bytes(files[number % 500])


def many_files(folder, count=500_000):
    save_image_folders(folder / "images", count)
    study = {"data": "images", "train_images": 1500, "tables": ["table1"]}
    overlay = {"name": "files", "studies": ["decomposition"], "decomposition": study}
    (folder / "files.yaml").write_text(yaml.safe_dump(overlay))
    for state in ("cold cache", "nothing to do"):
        label = f"Table 1 of the demo on {count:,} image files, {state}"
        timed(label, folder, "run", "--preset", "demo", "--configfile", "files.yaml")


def cost_of_a_job(folder, more=100):
    """From two runs on one core, which differ only in how many tiny models they train."""
    seconds = []
    for references in (4, 4 + more):
        study = {"target": {"hidden": [4], "epochs": 1}, "audit": {"references": references}}
        (place := folder / f"{references} references").mkdir()
        (place / "jobs.yaml").write_text(yaml.safe_dump({"membership": study}))
        options = ["--preset", "demo", "--configfile", "jobs.yaml", "--cores", "1"]
        command = [PERTURBLAB, "run", "membership", *options, "--until", "train_classifier"]
        seconds.append(watch(command, place)[0])
    print(f"| One more tiny job | {(seconds[1] - seconds[0]) / more:.2f} | |", flush=True)


def one_job_alone(folder):
    """An attack of 50 iterations on 1,000 images of 32x32, against one of the laptop's ResNets."""
    save_image_folders(folder / "images", 5000)
    study = {
        "data": "images",
        "image_size": 32,
        "architectures": [
            {"name": "resnet18", "models": 3, "options": {"width": 16, "blocks": [1] * 4}}
        ],
        "training": {"epochs": 1, "schedule": "one_cycle"},
        "attack": {"iterations": 50},
        "roles": {"ensemble": 1},
        "tables": ["table1"],
    }
    (folder / "config.yaml").write_text(yaml.safe_dump({"decomposition": study}))
    watch([PERTURBLAB, "run", "decomposition", "--until", "attack"], folder)
    attack = str(next(folder.glob("results/cache/attack/*")).relative_to(folder))
    for cores in (1, CORES):
        label = f"One attack alone, `--cores {cores}`"
        timed(label, folder, "run", attack, "--force", "--cores", str(cores))


def run():
    print(HEADER)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timed("Planning the paper preset (`-n`)", folder, "run", "-n")
        pool = [
            {"name": a.name, "models": 10 * a.models}
            for a in validate({}).decomposition.architectures
        ]
        (folder / "large.yaml").write_text(
            yaml.safe_dump({"decomposition": {"architectures": pool}})
        )
        timed("Planning it with 460 models", folder, "run", "-n", "--configfile", "large.yaml")
        watch([PERTURBLAB, "run", "--preset", "demo"], folder)
        timed("The demo, nothing to do", folder, "run", "--preset", "demo")
        cost_of_a_job(folder)
        timed("`perturblab doctor`", folder, "doctor")
        one_job_alone(folder / "alone")


def run_files():
    print(HEADER)
    with tempfile.TemporaryDirectory() as name:
        many_files(Path(name))
