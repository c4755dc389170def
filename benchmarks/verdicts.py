"""How often the audit's verdict is right, on simulations."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.harness import CORES
from pipeline_lib import api
from pipeline_lib.audit.verdict import audit
from tests.simulations import NO_LEAK, memorised_few

GATE = 0.55


def _trial(simulation, seed):
    result = audit(**simulation(np.random.default_rng(seed)), seed=seed)
    return result.leaks, result.leak > GATE


def _fitted_on_other_rows(decimals, seed):
    """Through `audit_model`. With no decimals, most records equal some others."""
    random = np.random.default_rng(seed)
    tables = [random.normal(size=(count, 4)) for count in (600, 1200, 400)]
    labels = [(X[:, :3] + random.normal(size=(len(X), 3))).argmax(1) for X in tables]
    trained, members, others = zip([X.round(decimals) for X in tables], labels, strict=True)
    model = ExtraTreesClassifier(5, random_state=seed).fit(*trained)
    result = api.audit_model(
        model, members, others, references=4, seed=seed, jobs=1, progress=False
    )
    return result.leaks, result.leak > GATE


SAVED = {
    simulation.__name__.replace("_", " ").capitalize(): partial(_trial, simulation)
    for simulation in [*NO_LEAK, memorised_few]
}
QUERIED = {
    "A model fitted on other rows": partial(_fitted_on_other_rows, 6),
    "The same, with many equal rows": partial(_fitted_on_other_rows, 0),
}


def run(simulations, trials=200, first_seed=10_000):
    print(f"\n| Simulation | Trials | Leak found | Fails a gate of {GATE} |")
    print("| --- | ---: | ---: | ---: |")
    with ProcessPoolExecutor(CORES) as pool:
        for number, (name, trial) in enumerate(simulations.items(), 1):
            seeds = number * first_seed + np.arange(trials)
            found, failed = np.sum(list(pool.map(trial, seeds.tolist())), 0)
            print(f"| {name} | {trials} | {found} | {failed} |", flush=True)
