import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch
from torchvision.datasets import CIFAR10, CIFAR100

from pipeline_lib import storage
from pipeline_lib.data.sources import DOWNLOADS
from pipeline_lib.data.specs import Download
from pipeline_lib.data.steps import download
from pipeline_lib.errors import PerturblabError
from pipeline_lib.files import read_json, write_json

KINDS = {
    "h5": (lambda path: storage.save_arrays(path, {"a": np.arange(5000.0)}), storage.load_arrays),
    "safetensors": (
        lambda path: storage.save_weights(path, {"a": torch.arange(5000.0)}),
        storage.load_weights,
    ),
    "json": (lambda path: write_json(path, {"a": list(range(5000))}), read_json),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", ["cut", "emptied", "overwritten"])
def test_damage_is_found_and_the_file_is_named(tmp_path, kind, damage):
    (save, load), path = KINDS[kind], tmp_path / f"artifact.{kind}"
    save(path)
    assert load(path)["a"][-1] == 4999
    content = path.read_bytes()
    half = len(content) // 2
    spoilt = {
        "cut": content[:-9],
        "emptied": b"",
        "overwritten": content[:half] + b"\1" * 64 + content[half + 64 :],
    }
    path.write_bytes(spoilt[damage])
    with pytest.raises(PerturblabError, match=f"{path.name} is damaged"):
        load(path)


def test_a_file_of_a_later_format_is_refused(tmp_path):
    storage.save_arrays(path := tmp_path / "a.h5", {"a": [1]})
    with h5py.File(path, "a") as file:
        assert file.attrs["format_version"] == 1
        file.attrs["format_version"] = 2
    with pytest.raises(PerturblabError, match="Upgrade"):
        storage.load_arrays(path)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").write_bytes(b"the data")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as http:
        threading.Thread(target=http.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("served", b"the data", None),
        ("served", b"other", "corrupt"),
        ("gone", b"", "Cannot download"),
    ],
)
def test_downloads_are_verified(server, tmp_path, name, content, message):
    spec = Download(checksum=f"md5:{hashlib.md5(content).hexdigest()}", url=f"{server}/{name}")
    job = SimpleNamespace(output=tmp_path / "cache" / "data.tar.gz")
    if message:
        with pytest.raises(PerturblabError, match=message):
            download.run(spec, job)
        assert not list(job.output.parent.iterdir())
    else:
        download.run(spec, job)
        assert job.output.read_bytes() == content


def test_the_cifar_addresses_are_torchvisions():

    for name, source in (("cifar10", CIFAR10), ("cifar100", CIFAR100)):
        assert DOWNLOADS[name] == (source.url, f"md5:{source.tgz_md5}")
