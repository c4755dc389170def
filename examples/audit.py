"""Audits an overfitted scikit-learn model, defends it with MemGuard, and audits it again."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier

from pipeline_lib import api

features, labels = load_digits(return_X_y=True)
members, others, spare = np.split(np.random.default_rng(0).permutation(len(labels)), 3)
model = ExtraTreesClassifier(min_samples_leaf=2, random_state=0)
model.fit(features[members], labels[members])

audited = np.r_[members, others]
scores, member = model.predict_proba(features[audited]), np.isin(audited, members)
print(api.audit(api.Predictions.of(scores, member, labels[audited])).verdict)

guard = api.MemGuard(scores[member], model.predict_proba(features[spare]))
defended = guard.defend(scores, budget=0.5)
print(api.audit(api.Predictions.of(defended, member, labels[audited])).verdict)

# The same predictions, as `perturblab audit` reads them.
table = pd.DataFrame(scores).add_prefix("p").assign(member=member, label=labels[audited])
table.to_csv("predictions.csv", index=False)
