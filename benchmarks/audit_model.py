"""`api.audit_model` beside sacroml's LiRA, both at their defaults, on Adult."""

import time

import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from pipeline_lib import api
from pipeline_lib.audit.metrics import Curve
from tests.peers import sacroml_audit

# Each uses every core, so that sacroml's fits do.
MODELS = {
    "Random forest": lambda seed: RandomForestClassifier(random_state=seed, n_jobs=-1),
    "Gradient boosting": lambda seed: HistGradientBoostingClassifier(random_state=seed),
}
OURS = ("lira_online", "rmia", "stacked")


def _halves(path, seed):
    """As arrays with text as codes, since sacroml takes no data frame."""
    table = pd.read_csv(path).sample(frac=1, random_state=seed)
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype("category").cat.codes
    y, X = table.pop("income").to_numpy(int), table.to_numpy(float)
    half = len(y) // 2
    return (X[:half], y[:half]), (X[half:], y[half:])


def _trial(make, path, seed):
    members, others = _halves(path, seed)
    model, peer = make(seed).fit(*members), sacroml_audit()
    start = time.perf_counter()
    ours = api.audit_model(model, members, others, seed=seed, progress=False)
    middle = time.perf_counter()
    get_reusable_executor().shutdown()  # The next trial pays for its workers again.
    resumed = time.perf_counter()
    scores = peer(model, members, others)
    seconds = time.perf_counter() - resumed
    theirs = Curve.of(scores, ours.member).best_tprs(np.array([0.01]))[0]
    rates = ours.attacks.set_index("attack").tpr_at_1pct_fpr[list(OURS)]
    return [seconds, middle - start, 100 * theirs, *(100 * rates)]


def run(path, seeds=range(5)):
    names = ["sacroml, s", "Ours, s", "sacroml's TPR", *(f"`{name}`" for name in OURS), "Ratio"]
    print(f"\n| Model | {' | '.join(names)} |\n| --- |{' ---: |' * len(names)}")
    for name, make in MODELS.items():
        trials = pd.DataFrame([_trial(make, path, seed) for seed in seeds])
        cells = [f"{column.mean():.1f} ± {column.std():.1f}" for _, column in trials.items()]
        ratio = trials[0].mean() / trials[1].mean()
        print(f"| {name} | {' | '.join(cells)} | {ratio:.1f}x |", flush=True)
