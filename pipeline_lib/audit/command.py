"""What `perturblab audit` does."""

from dataclasses import dataclass
from pathlib import Path

from pipeline_lib.audit.output_folder import replacing, write_folder
from pipeline_lib.audit.reading.files import read_references, read_shadow, read_target
from pipeline_lib.audit.reading.layout import Layout
from pipeline_lib.audit.wording import Gate
from pipeline_lib.engine.hashes import digest, sha256
from pipeline_lib.files import printable


@dataclass(frozen=True)
class Inputs:
    predictions: Path
    others: Path | None
    shadow: Path | None
    references: list[Path]

    def by_role(self) -> list[tuple[str, Path]]:
        given = {"predictions": self.predictions, "others": self.others, "shadow": self.shadow}
        found = [(role, path) for role, path in given.items() if path]
        return found + [("reference", path) for path in self.references]


def _checksum(path: Path) -> str:
    """Spark saves one table as a folder of parts."""
    if path.is_dir():
        return digest([sha256(part) for part in sorted(path.rglob("*")) if part.is_file()])
    return sha256(path)


def run(inputs: Inputs, out: Path, *, layout: Layout, gate: Gate, delta: float, seed: int) -> bool:
    """Returns whether the model passes the gate."""
    with replacing(out, inputs=[path for _, path in inputs.by_role()]):
        target = read_target(inputs.predictions, layout, inputs.others)
        shadow = read_shadow(inputs.shadow, layout) if inputs.shadow else None
        references = read_references(inputs.references, target, layout)
        out.mkdir(parents=True, exist_ok=True)
        files = [
            {"role": role, "name": printable(path.name), "sha256": _checksum(path)}
            for role, path in inputs.by_role()
        ]

        # Only now, so that a faulty file is refused sooner.
        from pipeline_lib.audit.report import Occasion, render_audit, summarise
        from pipeline_lib.audit.verdict import audit

        result = audit(
            target.predictions,
            shadow,
            references,
            groups=target.groups,
            by=target.by,
            delta=delta,
            seed=seed,
        )
        occasion = Occasion(files[0]["name"], files, target.reading, gate=gate, seed=seed)
        summary = summarise(result, occasion)
        write_folder(out, render_audit(result, target.keys, occasion, summary), summary)
        print(result.verdict, target.reading, *(line for _, line in gate.checks(result)), sep="\n")
    print(f"Only {out / 'records.csv'} names individuals. Guard it as you do the training data.")
    print(f"Open {out / 'report.html'}")
    return gate.passes(result)
