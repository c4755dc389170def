"""Replaces the files of `results/<name>/`, and loses none that the cache could not bring back."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from pipeline_lib.engine.artifact import Record
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json, set_aside, write_bytes, write_json, writing

MANIFEST = "run.json"


class Origin(Record):
    """Where a file of the folder came from."""

    checksum: str
    sources: list[Path]
    """The cached file that it copies, or those that it was put together from."""
    is_copy: bool = True


class ResultsFolder:
    def __init__(self, path: Path, hashes: Hashes) -> None:
        self.path, self.hashes = path, hashes
        self.manifest: dict[str, Any] = {}
        try:
            manifest = read_json(path / MANIFEST)
            self.origins = {
                k: Origin.model_validate(v) for k, v in manifest.get("origins", {}).items()
            }
            self._listed: list[str] = manifest["files"]
            self.manifest = manifest
        except (ValueError, KeyError):  # There is none, or it is not ours to go by.
            self.origins, self._listed = {}, []

    def checksum(self, name: str) -> str | None:
        return self.hashes.of_file(self.path / name) if (self.path / name).is_file() else None

    def copy_of(self, source: Path) -> Origin:
        return Origin(checksum=self.hashes.of_file(source), sources=[source])

    @staticmethod
    def assembled(content: bytes, sources: list[Path]) -> Origin:
        return Origin(checksum=hashlib.sha256(content).hexdigest(), sources=sources, is_copy=False)

    def _can_be_restored(self, name: str, carried: set[Path]) -> bool:
        origin = self.origins.get(name)
        if not origin or self.checksum(name) != origin.checksum:
            return False
        if not all(source.is_file() or source in carried for source in origin.sources):
            return False
        return not origin.is_copy or self.hashes.of_file(origin.sources[0]) == origin.checksum

    def _is_inside(self, name: str) -> bool:
        return (self.path / name).parent.resolve().is_relative_to(self.path.resolve())

    def _write(self, name: str, origin: Origin, contents: dict[str, bytes]) -> None:
        if name in contents:
            write_bytes(self.path / name, contents[name])
            return
        with origin.sources[0].open("rb") as source, writing(self.path / name) as copy:
            shutil.copyfileobj(source, copy)

    def replace(
        self,
        manifest: dict[str, Any],
        *,
        new: dict[str, Origin],
        contents: dict[str, bytes],
        staying: list[str],
    ) -> Path | None:
        """Writes `new`, leaves `staying`, and takes away the earlier run's other files.

        `contents` has those of `new` that are no copies. Returns where files were set aside.
        """
        changed = [name for name, origin in new.items() if self.checksum(name) != origin.checksum]
        obsolete = [n for n in self._listed if n not in {*new, *staying} and self._is_inside(n)]
        going = [name for name in [*obsolete, *changed] if (self.path / name).is_file()]
        # What the new pages take over from the old ones is not lost with them.
        carried = {source for name in contents for source in new[name].sources}
        pages = {name for name in going if name in self.origins and not self.origins[name].is_copy}
        lost = [n for n in going if not self._can_be_restored(n, carried if n in pages else set())]

        place = None
        if lost or (not self.manifest and (self.path / MANIFEST).exists()):
            under = self.path.with_name(f"{self.path.name}.replaced")
            try:
                place = set_aside(self.path, lost, under=under)
                if (self.path / MANIFEST).exists():
                    place.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self.path / MANIFEST, place)
            except OSError as error:
                raise PerturblabError(f"Cannot keep earlier results in {under}: {error}") from error
        for name in {*going} - pages | {*obsolete}:  # Before any new file appears.
            (self.path / name).unlink(missing_ok=True)

        origins = dict(sorted(({name: self.origins[name] for name in staying} | new).items()))
        dumped = {name: origin.model_dump(mode="json") for name, origin in origins.items()}
        write_json(self.path / MANIFEST, manifest | {"files": list(origins), "origins": dumped})
        for name in changed:
            self._write(name, new[name], contents)
        return place
