import resource

import h5py
import numpy as np
import pytest
import torch

from pipeline_lib import storage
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


def test_blocks_make_one_array(tmp_path):
    values = np.arange(70.0).reshape(7, 2, 5)
    parts = [{"a": values[:3]}, {"b": 4}, {"a": values[3:4]}, {"a": values[4:]}]
    storage.save_blocks(path := tmp_path / "a.h5", parts)
    np.testing.assert_equal(storage.load_arrays(path), {"a": values, "b": 4})
    np.testing.assert_equal(storage.load_rows(path, "a", slice(2, 5)), values[2:5])


def test_a_disk_that_fills_up_ends_the_work_and_leaves_nothing(tmp_path):
    made, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)

    def parts():
        for number in range(100):
            made.append(number)
            yield {"a": np.zeros((1, 2**18))}

    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, limits[1]))
    try:
        with pytest.raises(PerturblabError, match=r"Cannot write .*a\.h5: File too large"):
            storage.save_blocks(tmp_path / "a.h5", parts())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert 7 < len(made) < 20
    assert not list(tmp_path.iterdir())


def test_an_error_of_the_work_is_not_blamed_on_the_disk(tmp_path):
    parts = ({"a": np.load(tmp_path / "missing.npy")} for _ in range(1))
    with pytest.raises(FileNotFoundError, match=r"missing\.npy"):
        storage.save_blocks(tmp_path / "a.h5", parts)
    assert not list(tmp_path.iterdir())
