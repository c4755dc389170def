"""sacroml's LiRA, without the reporting and model libraries that its package would import."""

import logging
import sys
from unittest.mock import MagicMock, patch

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
