"""Step: a known data set, which is fetched once for each user and copied into each cache."""

import shutil

from platformdirs import user_cache_path

from pipeline_lib.data.fetching import fetch
from pipeline_lib.data.specs import Download
from pipeline_lib.engine.job import Job
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import writing


def run(spec: Download, job: Job) -> None:
    kept = user_cache_path("perturblab") / spec.file
    try:
        fetch(spec.urls, spec.sha256, kept)
    except OSError as error:
        raise PerturblabError(
            f"Cannot keep the download in {kept.parent}: {error.strerror}. "
            "Set XDG_CACHE_HOME to another folder."
        ) from error
    with kept.open("rb") as source, writing(job.output) as copy:
        shutil.copyfileobj(source, copy)
