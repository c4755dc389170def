"""The study's main finding, and what its terms mean."""

from pipeline_lib.audit.catalogue import ATTACK_TERMS, KNOWN, LABELS, LEAK_TERMS, MEASURES
from pipeline_lib.reporting.tables import Table, percent_in_words

OWN_ATTACK = "own attack accuracy"
TERMS = {
    **LEAK_TERMS,
    **ATTACK_TERMS,
    "budget": "MemGuard adds noise to the model's scores, and keeps the predicted class. Its "
    "budget is the most that it may change them on average, summed over the classes. 0 is no "
    "defence.",
    "own attack": "MemGuard's own attack is the one that its authors tested it against.",
    "[pfz]": "The slides' attack is a classifier f that reads x + p(x) * z. x is the model's "
    "sorted scores, p(x) is learned, and z is random noise, or 1 where the attack is not "
    "randomized.",
    "Const Vec|Const Scaler|Non-Linear": "The variants of p are None; Const Scaler, one number; "
    "Const Vec, one for each score; Linear, a linear map of x; and Non-Linear, a network.",
    "[Ss]cales?": "A fixed scale is a p of one number that is not learned.",
    "Monte Carlo": "Monte Carlo averages the attack over many draws of z.",
    "Augment|One-Hot": "Augment also trains on noisy copies of the records. One-Hot takes a "
    "majority vote over the draws.",
    "Extraction": "Extraction trains a copy of the target on its defended answers, and attacks "
    "that.",
    "Brier score": "The Brier score is the squared error of the scores, so lower is better. L1 "
    "distortion is how far a defence moves them, summed over the classes.",
}


def findings(tables: dict[str, Table]) -> list[str]:
    budget = tables["memguard"].frame.budget.iloc[0]
    own = percent_in_words(tables["memguard"].cell(budget, OWN_ATTACK))
    labels, known = (
        percent_in_words(tables["audit_best"].cell(MEASURES["accuracy"], attacker, budget))
        for attacker in (LABELS, KNOWN)
    )
    return [
        f"With MemGuard at budget {budget}, its own attack tells members from other records {own} "
        f"of the time. An attacker who asks only for labels reaches {labels}, and one who sees "
        f"scores and knows some of the members {known}."
    ]
