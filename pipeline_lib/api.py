"""The functions meant for notebooks. docs/own-models.md and docs/auditing.md show them at work."""

from pipeline_lib.decomposition.api import attack, decompose, decompose_architecture, score
from pipeline_lib.decomposition.components import recombine
from pipeline_lib.decomposition.perturbation_files import load_perturbations, save_png
from pipeline_lib.decomposition.problem import Problem
from pipeline_lib.errors import PerturblabError
from pipeline_lib.membership.api import MemGuard, audit
from pipeline_lib.membership.audit.predictions import Predictions
from pipeline_lib.models.building import Normalised

__all__ = [
    "MemGuard",
    "Normalised",
    "PerturblabError",
    "Predictions",
    "Problem",
    "attack",
    "audit",
    "decompose",
    "decompose_architecture",
    "load_perturbations",
    "recombine",
    "save_png",
    "score",
]
