"""Whole presets from a cold cache, beside another checkout and beside the run's own estimate."""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks.harness import watch
from pipeline_lib.audit.catalogue import FEWEST_QUERIES

HERE = Path(__file__).parent.parent
# The config file of each, and the target.
RUNS = {
    "demo": ("workflow/presets/demo.yaml", "all"),
    "paper-membership": ("config.yaml", "membership"),
    "membership-fifth": ("config.yaml", "membership"),
    "laptop": ("workflow/presets/laptop.yaml", "all"),
    "laptop-quarter": ("workflow/presets/laptop.yaml", "decomposition"),
}
QUARTER = {"train_images": 9000, "test_images": 250, "tuning_images": 62}


def _overlay(name, given, checkout, folder):
    """The overlay that names the data and the sizes. Nothing is downloaded."""
    overlay = {}
    if name.startswith("laptop"):
        sizes = QUARTER if name == "laptop-quarter" else {}
        overlay["decomposition"] = {"data": str(given.cifar10.resolve()), **sizes}
    if name != "demo" and checkout == HERE:
        # 0.1.0 trains one target, and has no attack that asks for labels.
        overlay["membership"] = {"targets": 1, "audit": {"queries": FEWEST_QUERIES}}
        (folder / "downloads/perturblab").mkdir(parents=True)
        shutil.copy(given.location30, folder / "downloads/perturblab/dataset_location.tgz")
    elif name != "demo":
        overlay["membership"] = {"data": str(given.location30.resolve())}
    if name == "membership-fifth":
        overlay["membership"]["repeats"] = 2
    return overlay


def _seconds(name, given, checkout, folder):
    folder.mkdir(parents=True)
    (folder / "data.yaml").write_text(yaml.safe_dump(_overlay(name, given, checkout, folder)))
    config, target = RUNS[name]
    command = [sys.executable, "-P", "-m", "snakemake", target, "--cores", "all"]
    command += ["--snakefile", checkout / "workflow/Snakefile"]
    command += ["--configfile", checkout / config, "data.yaml"]
    paths = {"PYTHONPATH": str(checkout), "XDG_CACHE_HOME": str(folder / "downloads")}
    return watch(command, folder, os.environ | paths)[0]


def run(name, given):
    print("\n| Run | Seconds | Its estimate | Earlier, seconds | Ratio |\n| --- |" + " ---: |" * 4)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(given.keep or scratch).resolve() / name
        ours = _seconds(name, given, HERE, folder / "ours")
        said = re.search(r"xpect about (\d+ \w+)", (folder / "ours/output").read_text())[1]
        print(f"| {name} | {ours:.0f} | {said} |", end="", flush=True)
        if given.earlier:
            theirs = _seconds(name, given, given.earlier.resolve(), folder / "earlier")
            print(f" {theirs:.0f} | {theirs / ours:.1f}x |", end="")
        print(flush=True)
