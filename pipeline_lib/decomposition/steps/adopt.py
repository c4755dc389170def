"""Step: check one of the user's checkpoints, and store it like a trained model."""

from pipeline_lib.cache.job import Job
from pipeline_lib.decomposition.steps.loading import Data
from pipeline_lib.devices import best_device
from pipeline_lib.models.checkpoints import load_checkpoint
from pipeline_lib.models.checks import check_accuracy, check_model
from pipeline_lib.models.frozen import Predictor
from pipeline_lib.storage import save_weights


def run(job: Job) -> None:
    data, path = Data(job.inputs["images"]), job.source()
    model = data.new_model(job.settings["architecture"], job.context["builders"])
    load_checkpoint(model.network, path)
    images = data.images()
    check_model(model, images, len(data.classes), str(path))
    predictions = Predictor([model], images, best_device())(images)[0]
    advice = "Check the label order (`classes`) and the normalisation (`mean`, `std`)."
    check_accuracy(predictions, data.labels, str(path), advice)
    save_weights(job.output, model.network.state_dict(), job.settings)
