"""Ensemble iFGSM through the Python API, beside torchattacks and foolbox."""

import torch
from torch import nn

from benchmarks.harness import best_device, measure, report
from benchmarks.networks import forward_flops, network, pixels

EPSILON, ITERATIONS, BATCH = 4 / 255, 10, 128


class Mean(nn.ModuleList):
    def forward(self, x):
        return sum(model(x) for model in self) / len(self)


def contestant(who, preset, name, models, count, size, classes, batch=BATCH):
    torch.manual_seed(0)
    device = best_device()
    ensemble = Mean(network(preset, name, classes) for _ in range(models))
    ensemble.to(device).eval().requires_grad_(False)
    images, labels = (tensor.to(device) for tensor in pixels(count, size, classes))
    images = images / 255
    if who in ("auto", "float32"):
        from pipeline_lib.api import attack

        # Untrained networks would fail the accuracy check, so no side checks anything.
        return lambda: attack(list(ensemble), images, labels, EPSILON, precision=who, check=False)
    if who == "torchattacks":
        import torchattacks

        peer = torchattacks.BIM(ensemble, EPSILON, EPSILON / ITERATIONS, ITERATIONS)
    else:
        import foolbox

        model = foolbox.PyTorchModel(ensemble, (0, 1), device)
        method = foolbox.attacks.LinfBasicIterativeAttack(
            rel_stepsize=1 / ITERATIONS, steps=ITERATIONS
        )

        def peer(x, y):
            return method.run(model, x, y, epsilon=EPSILON)

    batches = list(zip(images.split(batch), labels.split(batch), strict=True))
    return lambda: torch.cat([peer(*batch) for batch in batches])


def run():
    preset = "laptop"
    for case in [
        (preset, "resnet18", 9, 250, 32, 10),
        (preset, "densenet121", 9, 250, 32, 10),
        (preset, "resnet18", 2, 100, 32, 10),
        (preset, "resnet18", 20, 100, 32, 10),
        (preset, "resnet18", 1, 1000, 32, 10),
        (preset, "resnet18", 1, 10_000, 32, 10),
        (preset, "senet18", 2, 100, 64, 100),
        ("paper", "resnet18", 2, 50, 32, 10),
    ]:
        kind, name, models, count, size, classes = case
        peers = {who: measure(contestant, who, *case) for who in ("torchattacks", "foolbox")}
        flops = 2 * forward_flops(kind, name, size, classes) * models * count * ITERATIONS
        label = f"iFGSM, {models} {kind} {name}, {count:,} images"
        label += f" of {size}x{size}, {classes} classes" * (size != 32)
        report(label, peers, measure(contestant, "auto", *case), flops)
        if models == 9:
            report("The same, ours in float32", peers, measure(contestant, "float32", *case), flops)
