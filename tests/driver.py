"""Drives Snakemake on a tiny config."""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import warm
import yaml
from snakemake.utils import update_config

from pipeline_lib.studies.registry import STUDIES

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
NETWORK = {"name": "resnet18", "models": 3, "options": {"width": 8, "blocks": [1]}}
TINY = {
    "name": "tiny",
    "decomposition": {
        "data": "digits",
        "test_images": 50,
        "tables": ["table1"],
        "architectures": [NETWORK],
        "training": {"epochs": 3, "batch_size": 32, "crop_padding": 0, "flip": False},
        "attack": {"epsilon": 0.2, "iterations": 2},
        "roles": {"ensemble": 1},
    },
    "membership": {
        "data": "digits",
        "members": 40,
        "repeats": 1,
        "targets": 1,
        "budgets": [1],
        "reading_budgets": [1],
        "target": {"hidden": [16], "epochs": 30, "learning_rate": 0.5},
        "defence": {"hidden": [4], "epochs": 5},
        "own_attack": {"hidden": [4], "epochs": 5},
        "smoothing": {"epochs": 2, "hidden": [4], "evaluation_samples": 2},
        "scales": {"tables": [1], "appendix": 2},
        "audit": {"references": 4, "queries": 32, "defend_references": False},
    },
}
# A privacy section with every step, on a table and on images.
DEFENCES = ["memguard", "early_stopping", {"dp_sgd": {"epochs": 1}}]
ON_A_TABLE = {"data": "location30", "by": "a", "defences": DEFENCES}
ON_IMAGES = {"data": "cifar10", "defences": DEFENCES}
# A transfer section with every step.
PRETRAINED = {
    "data": "cifar10",
    "surrogates": "timm/a",
    "victims": ["hf/b/c", {"builder": "pipeline_lib.models.resnet:resnet18", "mean": 0, "std": 1}],
    "further_models": "torchvision/d",
    "universal": {},
}
MOCK_NVIDIA_SMI = """#!/bin/sh
if [ "$1" = -L ]; then cat <<END
{}
END
else echo 470.82; fi
"""
WITH_THE_SIMULATED_GPU = """
import os, sys
command = " ".join(sys.orig_argv)
computes = ("engine.runner", "fork_server", "survey", "doctor")
if any(part in command for part in computes) and os.environ.get("CUDA_VISIBLE_DEVICES") != "":
    import simcuda
    simcuda.install()
    import torch
    torch.cuda.device_count = lambda: 1
    {}
"""


class Package:
    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(ROOT / "pipeline_lib", folder / "pipeline_lib")

    def edit(self, name, old, new):
        text = (path := self.folder / "pipeline_lib" / name).read_text()
        assert old in text
        path.write_text(text.replace(old, new))


class Project:
    def __init__(self, folder):
        self.folder, self.environment = folder, dict(os.environ)
        self.environment["XDG_CACHE_HOME"] = str(folder.parent / "downloads")
        self.snakemake, self.may_be_warm = [BIN / "snakemake"], True
        self.cache = folder / "results" / "cache"
        folder.mkdir(parents=True, exist_ok=True)
        self.configure()

    def configure(self, **changes):
        update_config(config := copy.deepcopy(TINY), changes)
        (self.folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    def use(self, package):
        self.environment["PYTHONPATH"] = str(package.folder)

    def list_gpus(self, listing):
        """Puts an nvidia-smi on the PATH that prints `listing`."""
        self.write({"bin/nvidia-smi": MOCK_NVIDIA_SMI.format(listing)})
        (self.folder / "bin/nvidia-smi").chmod(0o755)
        self.environment["PATH"] = f"{self.folder / 'bin'}{os.pathsep}{self.environment['PATH']}"

    def simulate_a_gpu(self, then=""):
        """In each process that computes. It needs the `simulated` fixture."""
        device, self.may_be_warm = Path(self.environment["PYTHONPATH"]), False
        (device / "sitecustomize.py").write_text(WITH_THE_SIMULATED_GPU.format(then or "pass"))

    def _arguments(self, given):
        cores = [] if {"--cores", "--profile"} & {*given} else ["--cores", "2"]
        return [*given, "--snakefile", ROOT / "workflow" / "Snakefile", *cores]

    def start(self, *arguments, **options):
        command = [*self.snakemake, *self._arguments(arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **options)

    def _finish(self, *arguments, **options):
        """Snakemake's exit code and output."""
        if options or not self.may_be_warm:
            output = (process := self.start(*arguments, **options)).communicate()[0]
            return process.returncode, output
        done = self._warm(
            ROOT / "tests/warm_snakemake.py", *self._arguments(arguments), merged=True
        )
        return done.returncode, done.stdout

    def run(self, *arguments):
        """The jobs that ran, or with -n would run, by rule and without the targets."""
        code, self.output = self._finish(*arguments)
        assert code == 0, self.output
        said = self.output if "-n" in arguments else self.snakemakes_log
        table = said.partition("Job stats:")[2].partition("\ntotal")[0]
        jobs = {rule: int(n) for rule, n in re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)}
        return Counter({rule: n for rule, n in jobs.items() if rule not in ("all", *STUDIES)})

    @property
    def snakemakes_log(self):
        return max(self.folder.glob(".snakemake/log/*")).read_text()

    def _answer(self, done):
        assert done.returncode == 0, done.stderr
        self.output = done.stderr
        return json.loads(done.stdout)

    def script(self, name, *arguments, python=sys.executable):
        """In a new process."""
        command = [python, "-P", ROOT / "tests" / name, *arguments]
        options = {"cwd": self.folder, "env": self.environment}
        return self._answer(subprocess.run(command, capture_output=True, text=True, **options))

    def _warm(self, *command, merged=False):
        return warm.run(command, cwd=self.folder, env=self.environment, merged=merged)

    def build(self, *steps):
        """Runs the pending jobs without Snakemake, which is quicker, and counts them by step."""
        return Counter(self._answer(self._warm(ROOT / "tests/run_jobs.py", *steps)))

    def planned(self):
        """By the path of each artifact, what it is about and whether it is pending."""
        return self._answer(self._warm(ROOT / "tests/show_plan.py"))

    def pending(self):
        return Counter(job["step"] for job in self.planned().values() if job["pending"])

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def fail(self, *arguments, **options):
        code, output = self._finish(*arguments, **options)
        assert code != 0, output
        assert "Traceback" not in output, output
        return output

    def command(self, *arguments):
        if arguments[0] in ("cache", "export"):
            return self._warm(BIN / "perturblab", *arguments)
        options = {
            "cwd": self.folder,
            "env": self.environment,
            "capture_output": True,
            "text": True,
        }
        return subprocess.run([BIN / "perturblab", *arguments], **options)

    def tables(self, name="tiny"):
        folder = self.folder / "results" / name
        paths = [*folder.glob("tables/*"), *folder.glob("claims.csv")]
        return {path.name: path.read_text() for path in paths}

    def artifacts(self, step="*"):
        side = ("specs", "logs", "provenance", "resume", "locks", "publications", "torchinductor")
        return sorted(p for p in self.cache.glob(f"{step}/[!.]*") if p.parent.name not in side)
