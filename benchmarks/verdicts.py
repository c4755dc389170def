"""How often the audit's verdict is right, on simulations."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.harness import CORES
from pipeline_lib.audit.verdict import audit
from tests.simulations import NO_LEAK, memorised_few

GATE = 0.55


def _trial(simulation, seed):
    result = audit(**simulation(np.random.default_rng(seed)), seed=seed)
    return result.leaks, result.leak > GATE


def run(trials=200, first_seed=10_000):
    print(f"\n| Simulation | Trials | Leak found | Fails a gate of {GATE} |")
    print("| --- | ---: | ---: | ---: |")
    with ProcessPoolExecutor(CORES) as pool:
        for number, simulation in enumerate([*NO_LEAK, memorised_few], 1):
            seeds = number * first_seed + np.arange(trials)
            found, failed = np.sum(list(pool.map(partial(_trial, simulation), seeds.tolist())), 0)
            name = simulation.__name__.replace("_", " ").capitalize()
            print(f"| {name} | {trials} | {found} | {failed} |", flush=True)
