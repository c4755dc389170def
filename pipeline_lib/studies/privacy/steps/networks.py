"""Trains a network of the study, on a table or on images, with or without a defence."""

import torch
from torch import Tensor, nn

from pipeline_lib.engine.job import Job
from pipeline_lib.hardware.devices import compute_type
from pipeline_lib.models.early_stopping import stop_early
from pipeline_lib.models.steps.train import naming_the_model, train_with_resuming
from pipeline_lib.models.training import Trainer
from pipeline_lib.progress import log
from pipeline_lib.studies.privacy.specs import OneModel
from pipeline_lib.studies.privacy.steps.loading import StoredPopulation


def train_network(
    model: nn.Module,
    inputs: Tensor,
    population: StoredPopulation,
    *,
    spec: OneModel,
    job: Job,
    device: torch.device,
    compiled: bool = False,
) -> None:
    """`inputs` has every row of the population."""
    procedure, seed = spec.procedure, population.seed_of(spec.reference)
    rows, labels = (
        population.audited[population.trained(spec.reference)],
        torch.tensor(population.labels),
    )
    own = inputs[rows].to(device), labels[rows].to(device)
    with naming_the_model(spec.name):
        if procedure.dp_sgd:
            from pipeline_lib.models.dp_sgd import train_privately

            spent = train_privately(model, *own, settings=procedure.dp_sgd, seed=seed)
            log.debug("The accountant gives an epsilon of %.3f.", spent)
            return
        changes = {
            "weight_decay": procedure.weight_decay or procedure.training.weight_decay,
            "batch_size": min(procedure.training.batch_size, len(rows)),
        }
        trainer = Trainer(
            model,
            *own,
            settings=procedure.training.model_copy(update=changes),
            seed=seed,
            dtype=compute_type(device, procedure.precision),
            compiled=compiled,
        )
        if procedure.patience:
            spare = inputs[population.spare], labels[population.spare]
            log.debug("Kept epoch %d.", stop_early(trainer, *spare, patience=procedure.patience))
        else:
            train_with_resuming(trainer, job.resume_file() if inputs.ndim == 4 else None)
