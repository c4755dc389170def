"""Step: train the target or a reference on images."""

import torch

from pipeline_lib.engine.job import Job
from pipeline_lib.models.building import as_model, build_network
from pipeline_lib.models.checks import check_model
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.steps.train import is_worth_compiling
from pipeline_lib.models.store import save_model
from pipeline_lib.studies.privacy.specs import TrainOnImages
from pipeline_lib.studies.privacy.steps.loading import StoredPopulation
from pipeline_lib.studies.privacy.steps.networks import train_network


def run(spec: TrainOnImages, job: Job) -> None:
    population, images = StoredPopulation(spec.population), StoredImages(spec.population.file)
    procedure, device = spec.procedure, job.device()
    torch.manual_seed(population.seed_of(spec.reference))
    torch.backends.cudnn.benchmark = True
    blueprint = images.blueprint(procedure.network)
    blueprint = blueprint.model_copy(update={"for_dp_sgd": bool(procedure.dp_sgd)})
    model = as_model(network := build_network(blueprint), blueprint)
    check_model(model, images.probe((0, 1)), classes=blueprint.classes, name=spec.name)

    rows = population.audited[population.trained(spec.reference)]
    compiled = spec.compile and is_worth_compiling(procedure.training, device, len(rows))
    train_network(
        model, images.pixels(), population, spec=spec, job=job, device=device, compiled=compiled
    )
    settings = spec.model_dump(mode="json")
    save_model(job.output, network, blueprint, settings=settings, trained_on=rows.tolist())
