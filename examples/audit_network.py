"""Audits a torch module. `train` is your own function from X and y to a newly trained one."""

import torch
from my_training import train
from sklearn.datasets import load_digits

from pipeline_lib import api

torch.manual_seed(0)
X, y = map(torch.tensor, load_digits(return_X_y=True))
X, order = X.float() / 16, torch.randperm(len(y))
members, others = ((X[rows], y[rows]) for rows in order.chunk(2))
result = api.audit_model(train(*members), members, others, train, references=8)
print(result.verdict)
