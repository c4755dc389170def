"""The paper's networks on a GPU, once each side has compiled and chosen its kernels."""

import torch

from benchmarks import attack, training
from benchmarks.harness import measure_in_turn, report
from benchmarks.networks import architectures, forward_flops

STEPS, MODELS, IMAGES, PEERS_BATCH = 100, 2, 2000, 250
PEERS = ("torchattacks", "foolbox")


def warmed_up(prepare, *arguments):
    work = prepare(*arguments)
    work()
    torch.cuda.empty_cache()  # The contestants share the card.
    return work


def run_training():
    cases = {}
    for name in architectures("paper"):
        case = ("paper", name, STEPS, 32, 10)
        cases[name, "compiled"] = (warmed_up, training.plain, *case, True)
        cases[name, "ours"] = (warmed_up, training.ours, *case)
    timings = measure_in_turn(cases)
    for name in architectures("paper"):
        flops = 3 * forward_flops("paper", name, 32) * training.BATCH * STEPS
        baseline = {"torch.compile": timings[name, "compiled"]}
        report(f"Train {name}, {STEPS} steps", baseline, timings[name, "ours"], flops)


def run_attacks():
    for name in architectures("paper"):
        case = ("paper", name, MODELS, IMAGES, 32, 10, PEERS_BATCH)
        peers = measure_in_turn(
            {who: (warmed_up, attack.contestant, who, *case) for who in ("auto", *PEERS)}
        )
        ours = peers.pop("auto")
        flops = 2 * forward_flops("paper", name, 32) * MODELS * IMAGES * attack.ITERATIONS
        report(f"iFGSM, {MODELS} {name}, {IMAGES:,} images", peers, ours, flops)
