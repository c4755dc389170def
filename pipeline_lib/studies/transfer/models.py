"""Plans one model of the study: fetched by name, or from the user's checkpoint."""

from pathlib import Path

from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.engine.graph import Graph
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.pools import PlannedModel, find_builder, import_checkpoint, short_name
from pipeline_lib.models.specs import CheckModel, Checks, FetchModel, Network, Normalisation
from pipeline_lib.studies.transfer.settings import Model

ADVICE = (
    "Check the labels' numbering (`labels.first`, `classes`), the model's `mean` and `std`, and "
    "whether its first logit is a background class (`first: 1`)."
)


def checkpoint_of(model: Model) -> Path | None:
    path = Path(model.checkpoint).expanduser() if model.checkpoint else None
    if path and not path.is_file():
        raise PerturblabError(f"The checkpoint {path} is not a file.")
    return path


def plan_model(graph: Graph, model: Model, images: Artifact, *, attacked: bool) -> PlannedModel:
    network = Network(
        builder=find_builder(graph, model.builder, model.options),
        options=model.options,
        normalisation=Normalisation(mean=model.mean, std=model.std) if model.mean else None,
        size=model.size,
        first_class=model.first,
    )
    checks = Checks(gradient=attacked, name=model.title, advice=ADVICE)
    label, check = short_name(model.builder), None
    if model.is_pretrained:
        weights = graph.add(FetchModel(network=network), label=label, subject=model.builder)
        spec = CheckModel(images=images, model=weights, checks=checks)
        check = graph.add(spec, label=label, subject=model.title)
    else:
        weights = import_checkpoint(
            graph,
            network,
            checkpoint_of(model),
            key=model.weights_key,
            images=images,
            checks=checks,
        )
    return PlannedModel(weights, model.title, model.title, builder=label, check=check)
