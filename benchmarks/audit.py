"""The audit and the API from start to exit, alone and with a core taken."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.harness import watch

PATIENCE = 60
AUDIT = "from pipeline_lib.cli import app; app('audit a.csv --out out'.split())"
START = "import numpy as np, torch; from pipeline_lib import api; torch.manual_seed(0)\n"
CALLS = {
    "`api.MemGuard`, 2,000 records": """
logits = (4 * torch.randn(4000, 30)).numpy()
api.MemGuard(1.5 * logits[:1000], logits[1000:2000], seed=0).defend(logits[2000:], 1)""",
    "`api.attack`, 2 small networks, 1,000 images": """
from torch import nn
def network():
    blocks = [nn.Sequential(nn.Conv2d(c, 32, 3, 1 + c // 32), nn.ReLU()) for c in (3, 32, 32, 32)]
    return nn.Sequential(*blocks, nn.Flatten(), nn.Linear(128, 10)).eval()
images, labels = torch.rand(1000, 3, 32, 32), torch.arange(1000) % 10
api.attack([network(), network()], images, labels, 0.03, check=False)""",
}
NEIGHBOURS = {
    "alone": "pass",
    "a busy loop": "while True: pass",
    "a PyTorch job": "import torch; torch.set_num_threads(1)\nwhile True: torch.eye(999).inverse()",
}


def save_predictions(path, records, classes):
    random = np.random.default_rng(0)
    member, labels = np.arange(records) % 2, random.integers(classes, size=records)
    logits = random.normal(size=(records, classes))
    logits[np.arange(records), labels] += 3 + member
    table = pd.DataFrame(softmax(logits, 1).astype(np.float32)).add_prefix("p")
    table.assign(member=member, label=labels).to_csv(path, index=False)


@contextmanager
def beside(neighbour):
    with subprocess.Popen([sys.executable, "-c", NEIGHBOURS[neighbour]]) as process:
        try:
            yield
        finally:
            process.kill()


def compare(label, code, folder, checkouts, neighbours=("alone",)):
    for neighbour in neighbours:
        cells = []
        with beside(neighbour):
            for checkout in checkouts:
                shutil.rmtree(folder / "out", ignore_errors=True)
                environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
                patience = None if neighbour == "alone" else PATIENCE
                seconds, peak = watch([sys.executable, "-c", code], folder, environment, patience)
                cells += [f"{seconds:.1f}".replace("inf", f"over {PATIENCE}"), f"{peak / 1e6:.0f}"]
        print(f"| {label} | {neighbour} | {' | '.join(cells)} |", flush=True)


def run(earlier):
    checkouts = [Path(__file__).parent.parent, *([earlier] if earlier else [])]
    columns = ["Seconds", "Peak MB", "Earlier, seconds", "Earlier, MB"][: 2 * len(checkouts)]
    print(f"\n| Work | Beside | {' | '.join(columns)} |\n| --- | --- |{' ---: |' * len(columns)}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for records, classes in ((2000, 30), (200_000, 100), (2_000_000, 2)):
            save_predictions(folder / "a.csv", records, classes)
            label = f"`perturblab audit`, CSV of {records:,} records, {classes} classes"
            compare(label, AUDIT, folder, checkouts, NEIGHBOURS if records == 2000 else ["alone"])
        for label, code in CALLS.items():
            compare(label, START + code, folder, checkouts, ["alone", "a PyTorch job"])
