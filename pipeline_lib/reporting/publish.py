"""Brings `results/<name>/` in line with one config: `python -m ... PUBLICATION`.

A study that was not asked for stays as it is, as long as its settings are those of the config.
"""

import csv
import io
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from pipeline_lib.engine import receipts
from pipeline_lib.engine.artifact import CACHE, LOCKS
from pipeline_lib.engine.hashes import Hashes
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json
from pipeline_lib.reporting.pages import render
from pipeline_lib.reporting.publication import CLAIM_COLUMNS, Publication
from pipeline_lib.reporting.results_folder import Origin, ResultsFolder

REPORT, CLAIMS = "report.html", "claims.csv"
# The places in the report where each study has something to say.
PLACES = ("link", "finding", "claims", "section", "provenance")


@dataclass(frozen=True)
class Part:
    """One study's share of the folder."""

    facts: dict[str, Any]
    """Its entry in run.json."""
    html: dict[str, str]
    """By place in the report. Empty for a study of which only single tables were made."""
    new: dict[str, Origin]
    staying: list[str]


def _from_cache(study: str, publication: Publication, folder: ResultsFolder) -> Part:
    asked = publication.studies[study]
    summary = read_json(asked.rendered.path / receipts.SUMMARY)
    sources = {name: asked.rendered.path / name for name in summary["files"]}
    sources |= {name: artifact.path for name, artifact in asked.files.items()}
    facts = {
        "scale": summary["scale"],
        "departures": summary["departures"],
        "content": asked.data_content,
        **receipts.summarise(asked.artifacts),
        "study": asked.settings,
        "settings_hash": publication.settings_hashes[study],
        "key": asked.key,
        "files": list(sources),
    }
    html = {}
    if not asked.tables_only:
        facts |= {
            "summary": str(asked.rendered.path / receipts.SUMMARY),
            "claims": summary["claims_csv"],
            "headline": f"{summary['title']}. " + "\n".join(summary["findings"]),
            "as_published": bool(summary["cited_cells"]) and not summary["departures"],
        }
        settings = {study: asked.settings, "compute": publication.compute.model_dump()}
        text = yaml.safe_dump(
            settings, sort_keys=False, default_flow_style=None, allow_unicode=True
        )
        values = {"key": study, "study": facts | summary, "settings": text}
        html = {place: render("study.html", place=place, **values) for place in PLACES}
    new = {name: folder.copy_of(source) for name, source in sources.items()}
    return Part(facts=facts, html=html, new=new, staying=[])


def _from_folder(study: str, publication: Publication, folder: ResultsFolder) -> Part | None:
    """What an earlier run left of a study, if it had the same settings. The cache is not needed."""
    facts = folder.manifest.get("studies", {}).get(study, {})
    if facts.get("settings_hash") != publication.settings_hashes[study]:
        return None
    report = folder.path / REPORT
    page = report.read_text("utf-8", "replace") if report.is_file() else ""
    html = dict(re.findall(rf"<!--{study} (\w+)-->\n(.*?)<!--end-->", page, re.DOTALL))
    return Part(facts=facts, html=html, new={}, staying=facts["files"])


def _part(study: str, publication: Publication, folder: ResultsFolder) -> Part | None:
    earlier = _from_folder(study, publication, folder)
    if study not in publication.studies:
        return earlier
    part = _from_cache(study, publication, folder)
    if part.html or not earlier or earlier.facts["key"] != part.facts["key"]:
        return part
    # A single table joins the earlier files, unless it shows that they are out of date.
    shared = part.new.keys() & earlier.staying
    if any(folder.origins[name].checksum != part.new[name].checksum for name in shared):
        return part
    files = list(dict.fromkeys([*earlier.staying, *part.new]))
    return replace(earlier, facts=earlier.facts | {"files": files}, new=part.new)


def _joined_claims(parts: Iterable[Part]) -> str:
    """A study that stays may be from before claims had a `verdict`."""
    writer = csv.DictWriter(text := io.StringIO(), CLAIM_COLUMNS, lineterminator="\n")
    writer.writeheader()
    for part in parts:
        for row in csv.DictReader(io.StringIO(part.facts["claims"])):
            writer.writerow({"verdict": "holds" if row["holds"] == "True" else "undecided"} | row)
    return text.getvalue()


def _pages(name: str, parts: dict[str, Part]) -> dict[str, bytes]:
    if not parts:
        return {}
    is_misnamed = name == "paper" and not all(p.facts.get("as_published") for p in parts.values())
    report = render(
        "report.html",
        title=" and ".join(parts) if is_misnamed else name,
        studies={study: part.html for study, part in parts.items()},
    )
    return {CLAIMS: _joined_claims(parts.values()).encode(), REPORT: report.encode()}


def publish(publication: Publication) -> list[str]:
    """Returns what to tell the user."""
    folder = ResultsFolder(CACHE.parent / publication.name, Hashes())
    found = {study: _part(study, publication, folder) for study in publication.settings_hashes}
    parts = {study: part for study, part in found.items() if part}
    reported = {study: part for study, part in parts.items() if part.html}
    pages = _pages(publication.name, reported)
    summaries = [Path(part.facts["summary"]) for part in reported.values()]

    new = {name: origin for part in parts.values() for name, origin in part.new.items()}
    place = folder.replace(
        {
            "compute": publication.compute.model_dump(),
            "studies": {study: part.facts for study, part in parts.items()},
        },
        new=new | {name: folder.assembled(content, summaries) for name, content in pages.items()},
        contents=pages,
        staying=[name for part in parts.values() for name in part.staying],
    )
    folder.hashes.save()
    lines = [f"Earlier files that the cache cannot restore were moved to {place}"] if place else []
    for study in parts.keys() - publication.studies.keys():
        lines.append(f"The {study} study was not asked for, and stays as an earlier run made it.")
    if any(asked.tables_only for asked in publication.studies.values()):
        return [*lines, *(f"Wrote {folder.path / name}" for name in new)]
    lines += [parts[study].facts["headline"] for study in publication.studies]
    return [*lines, f"Open {folder.path / REPORT}"]


if __name__ == "__main__":
    try:
        with FileLock(LOCKS / "publish"):
            note = Publication.model_validate(read_json(Path(sys.argv[1])))
            print(*publish(note), sep="\n", file=sys.stderr)
    except (PerturblabError, OSError) as error:
        sys.exit(f"Error: {error}")
