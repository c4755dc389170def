"""The `perturblab` command. Each subcommand imports what it needs, to start quickly."""

import os
import re
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import printable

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
    from pipeline_lib.audit.output_folder import check_folder, write_folder
    from pipeline_lib.audit.prediction_files import Layout, read_predictions, read_references

    layout, references = Layout(scores, kind, first_label), reference or []
    check_folder(out, inputs=[path for path in (file, shadow, *references) if path])
    target = read_predictions(file, layout)
    target.predictions.require_both_kinds(f"The records of {file}")
    of_shadow = read_predictions(shadow, layout).predictions if shadow else None
    of_references = read_references(references, target, layout)

    from pipeline_lib.audit import verdict
    from pipeline_lib.audit.report import render_audit

    out.mkdir(parents=True, exist_ok=True)
    result = verdict.audit(target.predictions, of_shadow, of_references, seed=seed)
    summary = {"leaks": result.leaks, "leak": result.leak, "skipped": result.skipped}
    place = write_folder(out, render_audit(result, target.keys, printable(file.name)), summary)
    print(result.verdict)
    if place:
        print(f"The earlier audit was moved to {place}")
    print(f"Open {out / 'report.html'}")
    if fail_above is not None and result.leak > fail_above:
        raise typer.Exit(LEAK_EXIT_CODE)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A perturbation file.")],
    out: Annotated[Path, typer.Option(help="The folder for the images.")],
    component: Annotated[str, typer.Option(help="The perturbation to add.")] = "dx",
) -> None:
    """Save adversarial images as <index>-<label>.png."""
    from pipeline_lib.attacks.perturbation_files import load_perturbations, save_png

    stored = load_perturbations(file)
    if component not in stored.components:
        raise PerturblabError(f"{file} has {', '.join(stored.components)}, but no {component}.")
    names = [
        f"{i}-{label}"
        for i, label in zip(stored.index.tolist(), stored.labels.tolist(), strict=True)
    ]
    paths = save_png(stored.images, stored.components[component], out, stored.bounds, names)
    print(f"Wrote {len(paths)} images to {out}.")


@app.command()
def cache(
    keep: Annotated[
        list[str] | None,
        typer.Option(help="A config to keep, such as config.yaml or laptop+mine.yaml. Repeat it."),
    ] = None,
    prune: Annotated[bool, typer.Option(help="Delete what the kept configs do not need.")] = False,
) -> None:
    """Show the cache's size, and prune it."""
    from pipeline_lib.launch import pruning

    if prune and not keep:
        raise PerturblabError("Name the configs to keep with --keep.")
    pruning.show_size()
    if keep:
        kept = {stack: [PRESETS.get(n, Path(n)) for n in stack.split("+")] for stack in keep}
        pruning.prune(kept, delete=prune)


def main() -> None:
    try:
        app()
    except (PerturblabError, OSError) as error:
        sys.exit(f"Error: {error}")
