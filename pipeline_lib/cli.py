"""The `perturblab` command. Each subcommand imports what it needs, to start quickly."""

import os
import re
import sys
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline_lib.errors import PerturblabError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_PACKAGE = Path(__file__).parent
# A wheel carries the workflow inside the package. In a checkout it lies beside it.
HOME = _PACKAGE / "bundled" if (_PACKAGE / "bundled").exists() else _PACKAGE.parent
PRESETS = {
    "paper": HOME / "config.yaml",
    "laptop": HOME / "workflow/presets/laptop.yaml",
    "demo": HOME / "workflow/presets/demo.yaml",
}
LEAK_EXIT_CODE = 3


@app.command()
def init(
    slurm: Annotated[bool, typer.Option(help="Write a SLURM profile to edit instead.")] = False,
) -> None:
    """Write a config.yaml to edit."""
    name = "profiles/slurm/config.yaml" if slurm else "config.yaml"
    if (path := Path(name)).exists():
        raise PerturblabError(f"{path} exists already, and was left as it is.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((HOME / "workflow" / name if slurm else HOME / name).read_bytes())
    print(f"Wrote {path}.")


def snakemake_arguments(given: list[str], preset: str | None) -> list[str]:
    """Snakemake keeps only the last --configfile, so the preset must join the user's list."""
    files, rest, listing = [str(PRESETS[preset])] if preset else [], [], False
    for argument in given:
        flag, _, value = argument.partition("=")
        if flag in ("--configfile", "--configfiles"):
            files += [value] if value else []
            listing = not value
        elif listing := listing and Path(argument).suffix.lower() in (".yaml", ".yml", ".json"):
            files.append(argument)
        else:
            rest.append(argument)
    sized = any(re.match(r"-[cj]|--(cores|jobs|profile)", argument) for argument in rest)
    return [
        *(["--configfile", *files] if files else []),
        *([] if sized else ["--cores", "all"]),
        *["--snakefile", str(HOME / "workflow/Snakefile"), *rest],
    ]


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def run(
    context: typer.Context,
    preset: Annotated[
        Literal["paper", "laptop", "demo"] | None,
        typer.Option(help="Goes on top of config.yaml, and any --configfile on top of it."),
    ] = None,
) -> None:
    """Run the workflow in this folder. Other arguments go to Snakemake."""
    arguments = snakemake_arguments(context.args, preset)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *arguments])


@app.command()
def audit(
    file: Annotated[Path, typer.Argument(help="Saved predictions: CSV or .npz.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    shadow: Annotated[Path | None, typer.Option(help="A shadow model's predictions.")] = None,
    reference: Annotated[
        list[Path] | None, typer.Option(help="Reference models' predictions. Repeat it.")
    ] = None,
    scores: Annotated[
        str, typer.Option(help="The score columns' prefix, or their names with commas between.")
    ] = "p",
    kind: Annotated[
        Literal["auto", "probabilities", "logits"], typer.Option(help="What the scores are.")
    ] = "auto",
    first_label: Annotated[
        int | None, typer.Option(help="The label that the first score stands for.")
    ] = None,
    fail_above: Annotated[
        float | None,
        typer.Option(min=0.5, max=1, help="Exit with 3 if a leak is found with a higher AUC."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the halves and the attacks.")] = 0,
) -> None:
    """Audit saved predictions for membership leaks."""
    from pipeline_lib.membership.prediction_files import Layout, read_predictions, read_references

    layout, references = Layout(scores, kind, first_label), reference or []
    target = read_predictions(file, layout)
    target.predictions.require_both_kinds(f"The records of {file}")
    rehearsal = read_predictions(shadow, layout).predictions if shadow else None
    others = read_references(references, target, layout)

    from pipeline_lib.membership.audit import verdict
    from pipeline_lib.reporting.audit import OUTPUTS, write_audit

    outputs = {(out / name).resolve() for name in OUTPUTS}
    if outputs & {path.resolve() for path in (file, shadow, *references) if path}:
        raise PerturblabError(
            f"The results would overwrite an input in {out}. Choose another folder."
        )
    out.mkdir(parents=True, exist_ok=True)
    result = verdict.audit(target.predictions, rehearsal, others, seed)
    write_audit(result, target.keys, file.name, out)
    print(f"{result.verdict}\nOpen {out / 'report.html'}")
    if fail_above is not None and result.leak > fail_above:
        raise typer.Exit(LEAK_EXIT_CODE)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A perturbation file.")],
    out: Annotated[Path, typer.Option(help="The folder for the images.")],
    component: Annotated[str, typer.Option(help="The perturbation to add.")] = "dx",
) -> None:
    """Save adversarial images as <index>-<label>.png."""
    from pipeline_lib.decomposition.perturbation_files import load_perturbations, save_png

    stored = load_perturbations(file)
    if component not in stored.components:
        raise PerturblabError(f"{file} has {', '.join(stored.components)}, but no {component}.")
    names = [
        f"{i}-{label}"
        for i, label in zip(stored.index.tolist(), stored.labels.tolist(), strict=True)
    ]
    paths = save_png(stored.images, stored.components[component], out, stored.bounds, names)
    print(f"Wrote {len(paths)} images to {out}.")


def _merged(stack: str) -> dict[str, Any]:
    """The config that a run with these overlays would have."""
    import yaml
    from snakemake.utils import update_config

    config: dict[str, Any] = {}
    base = [Path("config.yaml")] if Path("config.yaml").exists() else []
    for path in [*base, *(PRESETS.get(name, Path(name)) for name in stack.split("+"))]:
        try:
            update_config(config, yaml.safe_load(path.read_bytes()) or {})
        except (yaml.YAMLError, AttributeError) as error:
            raise PerturblabError(f"{path} is not a YAML mapping.") from error
    return config


@app.command()
def cache(
    keep: Annotated[
        list[str] | None,
        typer.Option(help="A config to keep, such as config.yaml or laptop+mine.yaml. Repeat it."),
    ] = None,
    prune: Annotated[bool, typer.Option(help="Delete what the kept configs do not need.")] = False,
) -> None:
    """Show the cache's size, and prune it."""
    from pipeline_lib.cache import housekeeping
    from pipeline_lib.config import validate
    from pipeline_lib.plan import Plan

    if prune and not keep:
        raise PerturblabError("Name the configs to keep with --keep.")
    for folder, group in groupby(housekeeping.entries(), lambda path: path.parent.name):
        paths = list(group)
        print(f"{folder:22}{len(paths):6}{housekeeping.size(paths) / 1e6:12,.1f} MB")
    print(f"{'total':28}{housekeeping.size(housekeeping.entries()) / 1e6:12,.1f} MB")
    if keep:
        stems = {stem for stack in keep for stem in Plan(validate(_merged(stack))).artifacts}
        with housekeeping.lock_folder():
            paths = housekeeping.unneeded(stems)
            amount = f"{len(paths)} files, {housekeeping.size(paths) / 1e6:,.1f} MB"
            housekeeping.remove(paths if prune else [])
        print(f"Deleted {amount}." if prune else f"--prune would delete {amount}.")


def main() -> None:
    try:
        app()
    except (PerturblabError, OSError) as error:
        sys.exit(f"Error: {error}")
