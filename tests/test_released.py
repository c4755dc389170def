"""Files that version 0.1.0 wrote, in format 1."""

import json
import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from driver import SHARED
from safetensors.torch import load_file

from pipeline_lib import api
from pipeline_lib.config import validate
from pipeline_lib.files import read_json
from pipeline_lib.storage import load_arrays, load_attributes, load_notes, load_weights

RELEASED = SHARED / "released" / "format-1"
pytestmark = pytest.mark.skipif(not RELEASED.is_dir(), reason="they are not beside this checkout")


@pytest.mark.parametrize("name", ["resnet18.h5", "memguard.h5"])
def test_hdf5_files_open_whole(name):
    arrays, attributes = load_arrays(RELEASED / name), load_attributes(RELEASED / name)
    with h5py.File(RELEASED / name) as file:
        np.testing.assert_equal(arrays, {key: file[key][()] for key in file})
        np.testing.assert_equal(attributes, dict(file.attrs))
    assert len(arrays) >= 9


def test_perturbations_open_whole_and_export(fresh):
    stored = api.load_perturbations(RELEASED / "resnet18.h5")
    assert set(stored.components) == {"dx", "nr", "noise", "source_nr", "data", "arch"}
    assert (stored.epsilon, stored.bounds, stored.images.shape) == (0.2, (-1, 1), (200, 1, 8, 8))
    assert stored.settings["architecture"]["name"] == "resnet18"
    done = fresh.command("export", RELEASED / "resnet18.h5", "--out", "png")
    assert "Wrote 200 images" in done.stdout


def test_weights_open_whole():
    paths = list(RELEASED.glob("*.safetensors"))
    assert len(paths) == 4
    for path in paths:
        torch.testing.assert_close(load_weights(path), load_file(path), rtol=0, atol=0)
        assert load_notes(path)["settings"]["training"]["epochs"] == 6


def without_newer_keys(now, then):
    if isinstance(then, dict):
        return {key: without_newer_keys(now[key], then[key]) for key in then}
    if isinstance(then, list):
        return [without_newer_keys(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_the_run_record_opens_and_its_settings_are_still_valid():
    record, raw = read_json(RELEASED / "run.json"), json.loads((RELEASED / "run.json").read_text())
    assert record | {"format_version": 1} == raw
    settings = {name: study["study"] for name, study in record["studies"].items()}
    config = validate(settings).model_dump(mode="json")
    assert without_newer_keys(config, settings) == settings


def test_old_models_as_checkpoints_give_the_old_table(fresh):
    """The upgrade step in CHANGELOG.md."""
    shutil.copytree(RELEASED, fresh.folder / "old_models")
    study = read_json(RELEASED / "run.json")["studies"]["decomposition"]["study"]
    network = study["architectures"][0] | {
        "models": None,
        "checkpoints": ["old_models/resnet18-seed*"],
    }
    study |= {"data": "digits", "architectures": [network], "tables": ["table1"]}
    fresh.write(
        {
            "config.yaml": json.dumps(
                {"name": "old", "studies": ["decomposition"], "decomposition": study}
            )
        }
    )
    assert fresh.build()["import_checkpoint"] == 4

    old, new = (
        api.load_perturbations(folder / "resnet18.h5")
        for folder in (RELEASED, fresh.folder / "results/old/perturbations")
    )
    assert torch.equal(old.images, new.images)
    # Another processor rounds otherwise, which can change a few predictions.
    tables = (
        pd.read_csv(folder / "table1.csv").drop(columns="published")  # The digits get none now.
        for folder in (RELEASED, fresh.folder / "results/old/tables")
    )
    pd.testing.assert_frame_equal(*tables, atol=0.03)
