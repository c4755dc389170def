"""sacroml's LiRA, without the reporting and model libraries that its package would import."""

import logging
import sys
import tempfile
from unittest.mock import MagicMock, patch

import numpy as np

UNUSED = ("fpdf", "sacroml.attacks.report", "sacroml.attacks.attack", "sacroml.attacks.target")


def sacroml_lira(mode, probabilities, labels, references):
    """Each record's member score from sacroml's own scoring code, with per-record variances."""
    stubs = {name: MagicMock(Attack=object) for name in UNUSED}
    import scipy.stats  # noqa: F401  Imported first, so that it outlives the patch.
    import sklearn.metrics  # noqa: F401

    with patch.dict(sys.modules, stubs):
        from sacroml.attacks.likelihood_attack import LIRAAttack
    logging.getLogger("sacroml").setLevel(logging.WARNING)
    attack = object.__new__(LIRAAttack)
    attack.mode, attack.fix_variance, attack.report_individual = mode, False, False
    outside, inside = (
        {n: list(references.log_odds[side[:, n], n]) for n in range(len(labels))}
        for side in (references.outside, references.inside)
    )
    return lambda: [
        row[1] for row in attack._compute_scores(labels, probabilities, outside, inside)[0]
    ]


def sacroml_audit():
    """A function that runs its whole attack at the defaults, but for the report."""
    for name in ("fpdf", "sacroml.attacks.report"):
        sys.modules.setdefault(name, MagicMock())
    from sacroml.attacks.likelihood_attack import LIRAAttack
    from sacroml.attacks.target import Target

    logging.getLogger("sacroml").setLevel(logging.WARNING)

    class Keeping(LIRAAttack):
        def _save_attack_metrics(self, scores, *counts):
            self.member_scores = np.array(scores)[:, 1]
            super()._save_attack_metrics(scores, *counts)

    def member_scores(model, members, others):
        (X_train, y_train), (X_test, y_test) = members, others
        target = Target(model, X_train=X_train, y_train=y_train, X_test=X_test, y_test=y_test)
        with tempfile.TemporaryDirectory() as folder:
            (attack := Keeping(folder, write_report=False)).attack(target)
        return attack.member_scores

    return member_scores
