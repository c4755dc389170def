"""The functions meant for notebooks. The pages in docs/ show them at work."""

from pipeline_lib.attacks.api import attack, score
from pipeline_lib.attacks.components import recombine
from pipeline_lib.attacks.perturbation_files import load_perturbations, save_png
from pipeline_lib.attacks.problem import Problem
from pipeline_lib.audit.api import MemGuard, audit
from pipeline_lib.audit.model_audit import audit_model
from pipeline_lib.audit.predictions import Predictions
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.building import Normalised
from pipeline_lib.studies.decomposition.api import decompose, decompose_architecture

__all__ = [
    "MemGuard",
    "Normalised",
    "PerturblabError",
    "Predictions",
    "Problem",
    "attack",
    "audit",
    "audit_model",
    "decompose",
    "decompose_architecture",
    "load_perturbations",
    "recombine",
    "save_png",
    "score",
]
