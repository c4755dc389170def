"""Step: download a pretrained model, and store it like a trained one."""

from pipeline_lib.engine.job import Job
from pipeline_lib.errors import blaming
from pipeline_lib.models.pretrained import fetch
from pipeline_lib.models.specs import Blueprint, FetchModel, Network, Normalisation
from pipeline_lib.models.store import save_model


def run(spec: FetchModel, job: Job) -> None:
    asked = spec.network
    with blaming(advice=f"Cannot load {asked.builder.reference}:"):
        found = fetch(asked.builder.reference)
    network = Network(
        builder=asked.builder,
        options=found.options,
        normalisation=asked.normalisation or Normalisation(mean=found.mean, std=found.std),
        size=asked.size or (found.shape[1], found.shape[2]),
        first_class=asked.first_class,
    )
    blueprint = Blueprint(network=network, input_shape=found.shape, classes=found.classes)
    save_model(job.output, found.network, blueprint, settings=spec.model_dump(mode="json"))
