"""Runs this folder's jobs and the API on a simulated device, and prints which of them used it."""

import json
import runpy
import sys
from pathlib import Path

import simcuda  # It must come before torch.

simcuda.install(major=int(sys.argv[1]))

import torch  # noqa: E402

from pipeline_lib import api  # noqa: E402
from pipeline_lib.models.store import load_model  # noqa: E402


def note_use(task):
    with Path("uses").open("a") as file:
        print(task.output.step, bool(simcuda.OPS), file=file)


runpy.run_path(str(Path(__file__).with_name("run_jobs.py")))["run_pending"](after=note_use)

stored = api.load_perturbations("results/tiny/perturbations/resnet18.h5")
paths = sorted(Path("results/cache/train").glob("resnet18-*"))
original, *ensemble = (load_model(path, stored.bounds).cuda() for path in paths)
how, found = {"bounds": stored.bounds, "iterations": 2}, {}
for device in ("cpu", "cuda"):
    images, labels = stored.images.to(device), stored.labels.to(device)
    parts = api.decompose(original, ensemble, images, labels, 0.2, **how)
    arch = api.decompose_architecture(original, ensemble, images, labels, 0.2, **how).arch
    mixed = api.recombine(parts.nr, parts.noise, 2, 0.2)
    in_l2 = api.attack(ensemble, images, labels, 1.0, method="pgd", norm="l2", **how)
    api.save_png(images, mixed, device, stored.bounds)
    score = api.score(original, images, parts.dx, labels, bounds=stored.bounds)
    found[device] = {
        "devices": sorted({delta.device.type for delta in (parts.noise, arch, mixed, in_l2)}),
        "fooling_ratio": score.fooling_ratio.value,
    }
dtypes = set()
simcuda.HOOKS.append(
    lambda op, arguments, _: (
        op is torch.ops.aten.convolution.default and dtypes.add(arguments[0].dtype)
    )
)
api.attack(original, images, labels, 0.2, **how)
print(json.dumps(found | {"dtypes": sorted(map(str, dtypes))}))
