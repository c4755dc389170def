"""Step: every audit attack against every defence, on one split of the audited records."""

from typing import Any

import numpy as np

from pipeline_lib.audit import defences
from pipeline_lib.audit.cohort import Cohort
from pipeline_lib.audit.halves import training_half
from pipeline_lib.audit.metrics import FPR_GRID, Curve, measure
from pipeline_lib.audit.outcome import Outcome
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.audit.probes import Probes
from pipeline_lib.audit.references import References
from pipeline_lib.audit.settings import OutputDefence
from pipeline_lib.audit.suite import best_by_attacker, control, run_attacks
from pipeline_lib.engine.job import Job
from pipeline_lib.files import write_json
from pipeline_lib.progress import track
from pipeline_lib.seeds import derive
from pipeline_lib.storage import load_arrays
from pipeline_lib.studies.membership.specs import AuditDefences, Queried
from pipeline_lib.studies.membership.steps.loading import StoredRecords, load_noise, training_rows


class Answers:
    """One model's outputs on some rows, read once for all defences."""

    def __init__(self, queried: Queried, records: StoredRecords, rows: np.ndarray) -> None:
        self.plain = records.probabilities(queried.model, rows).numpy()
        self.guarded = load_noise(queried.noise, rows) if queried.noise else None
        self.member, self.labels = np.isin(rows, training_rows(queried.model)), records.labels[rows]

    def scores(self, defence: OutputDefence) -> np.ndarray:
        if not self.guarded:
            return self.plain
        if defence.kind == "memguard":
            return self.guarded.release(defence.strength)
        return defences.simple(defence, self.plain)

    def predictions(self, scores: np.ndarray) -> Predictions:
        classes = range(self.plain.shape[1])
        return Predictions.of(
            scores, self.member, self.labels, kind="probabilities", classes=classes
        )


def _scored(outcome: Outcome, cohort: Cohort, rows: np.ndarray) -> tuple[dict[str, Any], Curve]:
    tested = cohort.take(rows)
    curve = Curve.of(outcome.score[rows], tested.member, tested.weight)
    return measure(curve, outcome.decision[rows], tested) | {"queries": outcome.queries}, curve


def run(spec: AuditDefences, job: Job) -> None:
    records, seed = StoredRecords(spec.records), derive(spec.seed, spec.repeat)
    of_target = Answers(spec.target, records, records.audited)
    of_shadow = Answers(spec.shadow, records, records.shadowed)
    of_references = [Answers(each, records, records.audited) for each in spec.references]
    member, training = records.member, training_half(records.member, seed)
    cohort, plain = (
        Cohort.of(member, of_target.labels),
        of_target.scores(OutputDefence(kind="memguard")),
    )

    robustness = np.stack([load_arrays(each.path)["robustness"] for each in spec.robustness])
    probes = Probes(robustness, spec.label_queries)

    results = []
    for defence in track(spec.defences, doing="defences"):
        target = of_target.predictions(defended := of_target.scores(defence))
        shadow, *others = (
            each.predictions(each.scores(defence)) for each in (of_shadow, *of_references)
        )
        references = References.of(others, target)
        attacked = run_attacks(
            target, shadow, references, probes=probes, cohort=cohort, folds=[training], seed=seed
        )
        scored = {each.attack: _scored(each, cohort, ~training) for each in attacked.outcomes}
        attacks = {name: measures for name, (measures, _) in scored.items()}
        stack, shuffled, rows = control(attacked.features, cohort, [training], seed)
        best = best_by_attacker(attacked.outcomes, member, training)
        results.append(
            {
                "attacks": attacks | {stack.attack: _scored(stack, shuffled, ~training[rows])[0]},
                "best": {attacker: attacks[outcome.attack] for attacker, outcome in best.items()},
                "curves": {
                    name: curve.best_tprs(FPR_GRID).tolist() for name, (_, curve) in scored.items()
                },
                "utility": defences.utility(
                    plain[~member], defended[~member], of_target.labels[~member]
                ),
            }
        )
    write_json(job.output, {"defences": results})
