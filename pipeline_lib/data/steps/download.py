"""Step: fetch a known data set and verify it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pooch

from pipeline_lib.data.specs import Download
from pipeline_lib.engine.job import Job
from pipeline_lib.errors import PerturblabError
from pipeline_lib.progress import log


def run(spec: Download, job: Job) -> None:
    url, checksum = spec.url, spec.checksum
    advice = "Run again, or fetch the file yourself and set `data` to its path."
    log.info("Downloading %s", url)
    pooch.get_logger().setLevel("WARNING")
    job.output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".", job.output.parent) as folder:
        try:
            fetched = pooch.retrieve(url, checksum, "archive", folder)
        except OSError as error:
            cause = error.strerror or type(error).__name__
            raise PerturblabError(f"Cannot download {url} ({cause}). {advice}") from error
        except ValueError as error:
            raise PerturblabError(f"The download of {url} is corrupt. {advice}") from error
        Path(fetched).replace(job.output)
