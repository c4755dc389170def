"""Training, beside a plain PyTorch loop and the best of stock PyTorch."""

from functools import cache

import torch
from torch.nn import functional as F

from benchmarks.harness import CORES, Timing, best_device, measure, report
from benchmarks.networks import architectures, forward_flops, network, pixels
from pipeline_lib.hardware.devices import compute_type
from pipeline_lib.hardware.memory import JOB_BYTES, keep_freed_memory
from pipeline_lib.models.building import Normalised
from pipeline_lib.models.settings import Training
from pipeline_lib.models.training import Trainer

BATCH = 128


def plain(preset, name, steps, size, classes, tuned=False):
    """The data are on the device and are not augmented, which favours the baseline."""
    device, model = best_device(), network(preset, name, classes)
    images, labels = (tensor.to(device) for tensor in pixels(BATCH * steps, size, classes))
    layout = torch.channels_last if tuned else torch.contiguous_format
    model.to(device, memory_format=layout)
    optimiser = torch.optim.SGD(
        model.parameters(), 0.01, 0.9, weight_decay=5e-4, fused=tuned or None
    )
    torch.backends.cudnn.benchmark = True

    forward = torch.compile(model, mode="reduce-overhead") if tuned and images.is_cuda else model

    def work():
        for batch in torch.randperm(len(images), device=device).split(BATCH):
            with torch.autocast(device.type, torch.bfloat16, enabled=tuned):
                x = (images[batch] / 127.5 - 1).contiguous(memory_format=layout)
                loss = F.cross_entropy(forward(x), labels[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    return work


def ours(preset, name, steps, size, classes, precision="auto"):
    keep_freed_memory(JOB_BYTES)
    device, model = best_device(), Normalised(network(preset, name, classes), [0.5], [0.5])
    data = [tensor.to(device) for tensor in pixels(BATCH * steps, size, classes)]
    torch.optim.SGD(model.parameters())  # Its first use imports much; both sides count that apart.
    torch.backends.cudnn.benchmark = True
    how = {"dtype": compute_type(device, precision), "compiled": data[0].is_cuda, "seed": 0}
    trainer = cache(lambda: Trainer(model, *data, settings=Training(learning_rate=0.01), **how))
    return lambda: trainer().run_epoch()


def run():
    preset, steps, jobs = "laptop", 60, CORES
    pool, sides = architectures(preset), {}
    for name in pool:
        case = (preset, name, steps, 32, 10)
        sides[name] = {
            "plain loop": measure(plain, *case),
            "bf16, channels-last": measure(plain, *case, True),
            "ours": measure(ours, *case, processes=jobs),
            "float32": measure(ours, *case, "float32", processes=jobs),
        }
        flops = 3 * forward_flops(preset, name, 32) * BATCH * steps
        baseline = {"plain loop": sides[name]["plain loop"]}
        report(f"Train {preset} {name}, {steps} steps", baseline, sides[name]["ours"], flops)

    def whole(side):
        timings = [(pool[name].models, sides[name][side]) for name in pool]
        seconds, startup = (
            sum(n * getattr(t, f) for n, t in timings) for f in ("seconds", "startup")
        )
        return Timing(seconds, startup, max(timing.peak_bytes for _, timing in timings))

    first, second, *_ = sides[name]
    for side in (first, second):
        report("The same, weighted by the preset's pool", {side: whole(side)}, whole("ours"))
    report("The same, ours in float32", {first: whole(first)}, whole("float32"))

    for label, case in {
        "64x64, 100 classes": (preset, "resnet18", steps // 4, 64, 100),
        "full size": ("paper", "densenet121", 3, 32, 10),
    }.items():
        flops = 3 * forward_flops(*case[:2], *case[3:]) * BATCH * case[2]
        timing = measure(ours, *case, processes=jobs)
        report(f"Train {case[1]}, {label}", {"plain loop": measure(plain, *case)}, timing, flops)
