"""The `perturblab` command. Each subcommand imports what it needs, to start quickly."""

import math
import os
import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline_lib.audit.catalogue import DELTA, Kind
from pipeline_lib.errors import PerturblabError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_PACKAGE = Path(__file__).parent
# A wheel carries the workflow inside the package. In a checkout it lies beside it.
HOME = _PACKAGE / "bundled" if (_PACKAGE / "bundled").exists() else _PACKAGE.parent
PRESETS = {
    "paper": HOME / "config.yaml",
    "laptop": HOME / "workflow/presets/laptop.yaml",
    "demo": HOME / "workflow/presets/demo.yaml",
    "transfer": HOME / "workflow/presets/transfer.yaml",
}
LEAK_EXIT_CODE = 3
Preset = Annotated[
    Literal["paper", "laptop", "demo", "transfer"] | None,
    typer.Option(help="Goes on top of config.yaml, and any --configfile on top of it."),
]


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
def run(context: typer.Context, preset: Preset = None) -> None:
    """Run the workflow in this folder. Other arguments go to Snakemake."""
    arguments = snakemake_arguments(context.args, preset)
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *arguments])


def _about_columns(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Where the columns leave it open")


@app.command()
def audit(
    file: Annotated[Path, typer.Argument(help="Saved predictions: CSV, Parquet, .xlsx or .npz.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    others: Annotated[
        Path | None, typer.Option(help="The non-members, if FILE holds only members.")
    ] = None,
    shadow: Annotated[Path | None, typer.Option(help="A shadow model's predictions.")] = None,
    reference: Annotated[
        list[Path] | None, typer.Option(help="Reference models' predictions. Repeat it.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(help="The column that says whose each row is, or none.")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="A column of subgroups to test. Repeat it.")
    ] = None,
    fail_above: Annotated[
        float | None,
        typer.Option(min=0.5, max=1, help="Exit with 3 if a leak passes this AUC's ROC curve."),
    ] = None,
    epsilon: Annotated[
        float | None, typer.Option(min=0, help="Exit with 3 if this claimed epsilon is refuted.")
    ] = None,
    delta: Annotated[float, typer.Option(min=0, max=1, help="The claim's delta.")] = DELTA,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the halves and the attacks.")] = 0,
    scores: Annotated[
        str | None, _about_columns("The score column, a prefix, or names with commas between.")
    ] = None,
    kind: Annotated[Kind, _about_columns("What the scores are.")] = "auto",
    member: Annotated[str | None, _about_columns("The column of membership.")] = None,
    label: Annotated[str | None, _about_columns("The column of true labels, or none.")] = None,
    classes: Annotated[
        str | None, _about_columns("The scores' classes in order, with commas between.")
    ] = None,
    first_label: Annotated[
        int | None, _about_columns("The number that the first score stands for.")
    ] = None,
) -> None:
    """Audit saved predictions for membership leaks."""
    from pipeline_lib.audit import command
    from pipeline_lib.audit.reading.layout import Layout
    from pipeline_lib.audit.wording import Gate

    if any(limit is not None and math.isnan(limit) for limit in (fail_above, epsilon)):
        raise PerturblabError("--fail-above and --epsilon must be numbers.")
    layout = Layout(
        scores=scores,
        kind=kind,
        member=member,
        label=label,
        classes=classes.split(",") if classes else None,
        first_label=first_label,
        group=group,
        by=by or (),
    )
    inputs = command.Inputs(file, others=others, shadow=shadow, references=reference or [])
    gate = Gate(auc=fail_above, epsilon=epsilon)
    if not command.run(inputs, out, layout=layout, gate=gate, delta=delta, seed=seed):
        raise typer.Exit(LEAK_EXIT_CODE)


@app.command()
def export(
    file: Annotated[Path, typer.Argument(help="A perturbation file.")],
    out: Annotated[Path, typer.Option(help="The folder for the images.")],
    component: Annotated[
        str | None, typer.Option(help="The perturbation to add. Default: dx, or the first.")
    ] = None,
) -> None:
    """Save adversarial images as <index>-<label>.png."""
    from pipeline_lib.attacks.perturbation_files import export_png

    print(export_png(file, component, out))


@app.command()
def doctor(
    preset: Preset = None,
    configfile: Annotated[
        list[Path] | None, typer.Option(help="Goes on top of the preset. Repeat it.")
    ] = None,
) -> None:
    """Check this machine's devices against the CPU's results, and time the config."""
    from pipeline_lib.launch.doctor import examine

    if not examine([*([PRESETS[preset]] if preset else []), *(configfile or [])]):
        raise typer.Exit(1)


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
