"""Step: check one of the user's checkpoints, and store it like a trained model."""

from pathlib import Path

from pipeline_lib.engine.hashes import sha256
from pipeline_lib.engine.job import Job, check_unchanged
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.building import as_model, build_network
from pipeline_lib.models.checkpoints import classes_in, load_strictly, read_checkpoint, weights_for
from pipeline_lib.models.specs import ImportCheckpoint
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import save_model


def run(spec: ImportCheckpoint, job: Job) -> None:
    data, path = StoredImages(spec.images), Path(spec.path)
    blueprint = data.blueprint(spec.network)
    network = build_network(blueprint)
    if spec.content:
        weights = weights_for(network, read_checkpoint(path), path=path, key=spec.weights_key)
        check_unchanged(path, spec.content, sha256(path))
        # The images may show only some of the model's classes.
        if (classes := classes_in(weights, network, blueprint.classes)) < blueprint.classes:
            raise PerturblabError(
                f"{path} is for {classes} classes, but the labels need {blueprint.classes}. "
                f"{spec.checks.advice}"
            )
        if classes > blueprint.classes:
            network = build_network(blueprint := blueprint.model_copy(update={"classes": classes}))
        load_strictly(network, weights, path)
    model = as_model(network, blueprint)
    data.check(model, spec.checks, device=job.device(), enough=len(data.labels))
    save_model(job.output, network, blueprint, settings=spec.model_dump(mode="json"))
