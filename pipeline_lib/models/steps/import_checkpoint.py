"""Step: check one of the user's checkpoints, and store it like a trained model."""

from pathlib import Path

from pipeline_lib.engine.hashes import sha256
from pipeline_lib.engine.job import Job, check_unchanged
from pipeline_lib.models.building import as_model, build_network
from pipeline_lib.models.checkpoints import load_checkpoint
from pipeline_lib.models.checks import check_accuracy, check_model
from pipeline_lib.models.inference import Predictor
from pipeline_lib.models.specs import ImportCheckpoint
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import save_model


def run(spec: ImportCheckpoint, job: Job) -> None:
    data = StoredImages(spec.images)
    blueprint = data.blueprint(spec.network)
    network = build_network(blueprint)
    load_checkpoint(network, Path(spec.path))
    check_unchanged(spec.path, spec.content, sha256(spec.path))

    model, probe = as_model(network, blueprint), data.probe((0, 1))
    check_model(model, probe, classes=blueprint.classes, name=spec.path)
    check_accuracy(
        data.predicted(Predictor([model], probe, job.device()), (0, 1), len(data.labels))[0],
        data.labels,
        name=spec.path,
        advice="Check the label order (`classes`) and the normalisation (`mean`, `std`).",
    )
    save_model(job.output, network, blueprint, settings=spec.model_dump(mode="json"))
