"""Step: one model's answers about each audited image, its flips and shifts, and its neighbours."""

from pipeline_lib.audit.answers import Questions
from pipeline_lib.audit.catalogue import FEWEST_QUERIES
from pipeline_lib.audit.neighbours import views
from pipeline_lib.audit.network_responder import NetworkResponder
from pipeline_lib.engine.job import Job
from pipeline_lib.hardware.devices import compute_type
from pipeline_lib.models.steps.loading import StoredImages
from pipeline_lib.models.store import load_model
from pipeline_lib.studies.privacy.specs import QueryImages
from pipeline_lib.studies.privacy.steps.loading import StoredPopulation, save_answers


def run(spec: QueryImages, job: Job) -> None:
    population, device = StoredPopulation(spec.population), job.device()
    pixels = StoredImages(spec.population.file).pixels().numpy()
    model = NetworkResponder(
        load_model(spec.model.path),
        pixels,
        device,
        label_type=compute_type(device, spec.precision),
        are_pixels=True,
    )
    questions = Questions(
        records=pixels[population.audited],
        labels=population.labels[population.audited],
        queries=spec.queries or FEWEST_QUERIES,
        seed=population.seed,
        views=views(shift=spec.shift, flip=spec.flip),
    )
    trained, is_reference = population.trained(spec.reference), spec.reference is not None
    save_answers(
        job.output,
        questions.put_to(model, trained, is_reference=is_reference),
        spare_scores=model.scores(pixels[population.spare]),
        queries=questions.queries,
    )
