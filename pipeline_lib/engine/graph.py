"""Turns specs into keyed artifacts. Equal specs are one job."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pipeline_lib.engine.artifact import (
    CACHE,
    FOR_THE_KEY,
    KEY_LENGTH,
    Artifact,
    Code,
    Spec,
    find,
    side_file,
)
from pipeline_lib.engine.code import check_options, code_version
from pipeline_lib.engine.hashes import Hashes, digest
from pipeline_lib.engine.job import Order
from pipeline_lib.engine.receipts import Receipt, read_receipt
from pipeline_lib.engine.watch import fingerprint
from pipeline_lib.files import json_bytes, write_bytes
from pipeline_lib.settings import Device

LONGEST_LABEL = 100


@dataclass(frozen=True)
class Task:
    spec: Spec
    output: Artifact
    inputs: list[Artifact]
    plugins: list[Code]
    subject: str
    """What the job works on, in words."""
    receipt: Receipt | None
    passed_over: list[Artifact]
    """Made from the same spec while a file that the user's code opens had other content."""


class Graph:
    def __init__(self) -> None:
        self.tasks: dict[Artifact, Task] = {}
        """Each after its inputs."""
        self.hashes = Hashes()
        self.user_files: set[Path] = set()
        """The data and checkpoints that the specs name."""
        self._version = cache(code_version)
        self._fingerprint = cache(lambda name: fingerprint(Path(name), self.hashes))
        self._added: dict[Artifact, Artifact] = {}

    def code(self, reference: str, options: Iterable[str] = ()) -> Code:
        """The function `module:function`, which must take these options."""
        check_options(reference, options)
        return Code(reference=reference, version=self._version(reference))

    def add(self, spec: Spec, *, label: str, subject: str) -> Artifact:
        """`label` starts the file's name, and must be the same for equal specs."""
        step, label = spec.step, re.sub(r"[^A-Za-z0-9.-]+", "_", label)[:LONGEST_LABEL]

        def named(key: str) -> Artifact:
            return Artifact(path=CACHE / step.name / f"{label}-{key[:KEY_LENGTH]}{step.suffix}")

        version = "" if step.is_pinned else self._version(f"{step.module}:run")
        key = digest([step.name, version, spec.model_dump(mode="json", context=FOR_THE_KEY)])
        if (first := named(key)) in self._added:
            return self._added[first]

        # Which files the user's code opens is known only once it has run. If they have changed
        # since, their new content leads to a new key, and their old content to the old one.
        output, passed_over = first, []
        while receipt := read_receipt(output):
            present = {name: self._fingerprint(name) for name in receipt.opened}
            if present == receipt.opened:
                break
            passed_over.append(output)
            output = named(key := digest([key, present]))

        self._added[first] = output
        self.tasks[output] = Task(
            spec=spec,
            output=output,
            inputs=list(dict.fromkeys(find(Artifact, spec))),
            plugins=list(find(Code, spec)),
            subject=subject,
            receipt=receipt,
            passed_over=passed_over,
        )
        return output

    def behind(self, artifacts: Iterable[Artifact]) -> list[Task]:
        """The tasks of these artifacts and of all they are made from, each after its inputs."""
        wanted = set(artifacts)
        for task in reversed(self.tasks.values()):
            if task.output in wanted:
                wanted.update(task.inputs)
        return [task for task in self.tasks.values() if task.output in wanted]

    def write_order(self, task: Task, device: Device = "auto") -> None:
        """Writes all that the job needs, so that it never reads the live config."""
        reference = f"{task.spec.step.module}:run"
        # A job that loads a model runs its builder too.
        involved = [self.tasks[each] for each in (task.output, *task.inputs)]
        plugins = [code for each in involved for code in each.plugins]
        libraries = [name for each in involved for name in each.spec.libraries_of_readers]
        order = Order(
            step=Code(reference=reference, version=self._version(reference)),
            plugins=list(dict.fromkeys(plugins)),
            spec=task.spec.model_dump(mode="json"),
            inputs=task.inputs,
            output=task.output.path,
            subject=task.subject,
            device=device if task.spec.step.uses_gpu else "cpu",
            libraries=list(dict.fromkeys([*task.spec.libraries, *libraries])),
        )
        content = json_bytes(order.model_dump(mode="json"))
        write_bytes(side_file("specs", task.output.stem), content, durable=False)
