"""Audits a fitted scikit-learn model in one call, and writes audit/report.html."""

from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from pipeline_lib import api

X, X_others, y, y_others = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = RandomForestClassifier(30, random_state=0).fit(X, y)
result = api.audit_model(model, (X, y), (X_others, y_others), report="audit")
print(result.verdict)
