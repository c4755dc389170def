"""Runs this folder's jobs and the API on a simulated device, and prints which of them used it."""

import json
import runpy
import sys
from pathlib import Path

import simcuda  # It must come before torch.

simcuda.install(major=int(sys.argv[1]))

import torch  # noqa: E402

from pipeline_lib import api  # noqa: E402
from pipeline_lib.models.inference import Predictor  # noqa: E402
from pipeline_lib.models.settings import Training  # noqa: E402
from pipeline_lib.models.store import load_model  # noqa: E402
from pipeline_lib.models.training import Trainer  # noqa: E402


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
found["dtypes"] = sorted(map(str, dtypes))


def on_any_devices(first, second, third):
    """The models, and each call's tensors, lie on these."""
    models = [load_model(paths[0], stored.bounds).to(first), ensemble[0].to(second)]
    x, y = stored.images.to(second), stored.labels.to(third)
    start = stored.components["nr"].to(first)
    delta = api.attack(models, x, y, 0.2, start=start, precision="float32", **how)
    mixed = api.recombine(delta.to(third), stored.components["noise"].to(first), 2, 0.2)
    saved = api.save_png(x, mixed, f"{first}-{second}-{third}", stored.bounds)
    score = api.score(models, x, mixed, y, bounds=stored.bounds)
    return score.success_rate.value, [path.read_bytes() for path in saved]


placings = [("cuda",) * 3, ("cpu", "cuda", "cpu"), ("cuda", "cpu", "cuda")]
expected, *others = [on_any_devices(*placing) for placing in placings]
found["mixed devices agree"] = others == [expected] * 2
api.Normalised(original, [0.5], [0.5])(images)

modes = set()


def note_modes(op, *_):
    if "convolution" in str(op):
        switches = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)
        modes.update(switch.fp32_precision for switch in switches)


simcuda.HOOKS.append(note_modes)
torch.set_float32_matmul_precision("high")
api.attack(original, images, labels, 0.2, precision="float32", check=False, **how)
api.score(original, images, parts.dx, bounds=stored.bounds)
training = Training(batch_size=len(images))
Trainer(original, images, labels, settings=training, seed=0, dtype=torch.float32).run_epoch()
found["float32 modes"] = sorted(modes)
switches = [torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()]
found["the user's switches"] = switches

found["chunks on 8 and 80 GiB"] = []
for gibibytes in (8, 80):
    torch.cuda.mem_get_info = lambda _, size=gibibytes << 30: (size, size)
    found["chunks on 8 and 80 GiB"].append(Predictor([original], images, images.device).chunks.size)
print(json.dumps(found))
