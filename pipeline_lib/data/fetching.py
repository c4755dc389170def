"""Fetches a file of known content from any of its mirrors, going on from where a try ended."""

import time
from pathlib import Path

import requests
import urllib3
from filelock import FileLock

from pipeline_lib.engine.hashes import sha256
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import check_size
from pipeline_lib.progress import Meter, log

# It gives up after so many rounds of the mirrors that bring no further bytes.
ROUNDS, SECONDS_BETWEEN_ROUNDS = 3, 2
STALLED_SECONDS = 30
PARTIAL_CONTENT, NOTHING_IS_LEFT = 206, 416


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_there(path: Path, checksum: str) -> bool:
    return path.exists() and sha256(path) == checksum


def _append_the_rest(url: str, partial: Path) -> None:
    headers = {"Accept-Encoding": "identity", "User-Agent": "perturblab"}
    headers |= {"Range": f"bytes={_size(partial)}-"} if _size(partial) else {}
    with requests.get(url, headers=headers, stream=True, timeout=STALLED_SECONDS) as response:
        if response.status_code == NOTHING_IS_LEFT and _size(partial):
            return
        response.raise_for_status()
        rest = int(response.headers.get("Content-Length", 0))
        meter = Meter(rest, doing="download", unit="B")
        with partial.open("ab" if response.status_code == PARTIAL_CONTENT else "wb") as file:
            # The raw bytes, since some servers call a .tar.gz "encoded".
            for block in response.raw.stream(2**16, decode_content=False):
                check_size(url, file.tell())
                meter.advance(file.write(block))


def _try(url: str, partial: Path, checksum: str) -> str | None:
    """What went wrong, if anything."""
    log.info("Downloading %s", url)
    try:
        _append_the_rest(url, partial)
    except requests.HTTPError as error:
        return f"HTTP {error.response.status_code}"
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        return type(error).__name__
    if sha256(partial) == checksum:
        return None
    partial.unlink()
    return "wrong SHA-256"


def fetch(urls: list[str], checksum: str, path: Path) -> None:
    """Leaves the file at `path`. Several runs may ask for it at once."""
    if _is_there(path, checksum):  # The folder need not be writable then.
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial, failures = path.with_name(f"{path.name}.partial"), dict[str, str]()
    with FileLock(path.with_name(f"{path.name}.lock")):
        if _is_there(path, checksum):
            return
        idle_rounds, furthest = 0, _size(partial)
        while idle_rounds < ROUNDS:
            time.sleep(idle_rounds * SECONDS_BETWEEN_ROUNDS)
            idle_rounds += 1
            for url in urls:
                if not (failure := _try(url, partial, checksum)):
                    partial.replace(path)
                    return
                failures[url] = failure
                log.info("That failed: %s.", failure)
                if _size(partial) > furthest:
                    idle_rounds, furthest = 0, _size(partial)
    raise PerturblabError(
        f"Cannot download {' or '.join(f'{url} ({cause})' for url, cause in failures.items())}. "
        f"Run again, or fetch the file yourself and save it as {path}."
    )
