"""Files that the user's code reads while a job runs."""

import shutil

import h5py
import numpy as np
import pytest
from driver import Project
from safetensors.numpy import save_file

BUILDER = """
import importlib, importlib.util, json, os, runpy
from pathlib import Path

import h5py
import numpy as np
import torch
from safetensors.torch import load_file

from pipeline_lib.models.resnet import resnet18

HERE = Path(__file__).parent


def build(num_classes, in_channels, native):
    name = "".join(["si", "ze"])  # No file's name stands whole in this source.
    importlib.import_module(f"{name}_module")
    spec = importlib.util.spec_from_file_location("x", HERE / f"{name}_by_path.py")
    spec.loader.exec_module(importlib.util.module_from_spec(spec))
    json.loads((HERE / f"{name}.json").read_text())
    np.load(f"../elsewhere/{name}.npy")
    load_file(f"{name}.safetensors")
    h5py.File(f"{name}.h5").close()
    h5py.File(f"{name}.links").close()
    torch.from_file(native, size=1, dtype=torch.uint8)
    torch.from_file("literal.bin", size=1, dtype=torch.uint8)
    try:
        open(f"{name}.optional").close()
    except FileNotFoundError:
        pass
    with open("my.log", "a") as log:
        print(os.getpid(), file=log)
    return resnet18(num_classes, in_channels, width=8, blocks=[1])
"""
TEXTS = {
    "nets/size_module.py": "WIDTH = {}",
    "nets/size_by_path.py": "WIDTH = {}",
    "nets/size.json": "{}",
    "option.bin": "{}",
    "literal.bin": "{}",
}
ARRAYS = ["../elsewhere/size.npy", "size.safetensors", "size.h5", "far.h5"]


def store(project, name, value):
    path, array = project.folder / name, np.array([value])
    path.parent.mkdir(exist_ok=True)
    if name.endswith(".npy"):
        np.save(path, array)
    elif name.endswith(".safetensors"):
        save_file({"a": array}, path)
    elif name.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file["a"] = array
    else:
        path.write_text(TEXTS.get(name, "{}").format(value))


def configure(project):
    network = {"name": "n", "builder": "nets/mine.py:build", "models": 3}
    architectures = [network | {"options": {"native": "option.bin"}}]
    project.configure(studies=["decomposition"], decomposition={"architectures": architectures})


@pytest.fixture
def built(tmp_path):
    configure(project := Project(tmp_path / "project"))
    project.write({"nets/mine.py": BUILDER})
    for name in [*TEXTS, *ARRAYS]:
        store(project, name, 1)
    with h5py.File(project.folder / "size.links", "w") as file:
        file["group/a"] = h5py.ExternalLink("far.h5", "a")
    assert project.build()["train"] == 3
    return project


def test_an_edit_to_any_of_them_rebuilds_and_undoing_it_does_not(built):
    assert not built.pending()
    for name in [*TEXTS, *ARRAYS]:
        store(built, name, 2)
        assert built.pending()["train"] == 3, name
        store(built, name, 1)
    store(built, "size.optional", 1)
    assert built.pending()["train"] == 3
    (built.folder / "size.optional").unlink()

    built.write({"nets/size_module.py": "WIDTH = 1  # A comment.", "my.log": "", "notes.txt": ""})
    shutil.rmtree(built.folder / "nets" / "__pycache__", ignore_errors=True)
    configure(moved := Project(built.folder.rename(built.folder.with_name("moved"))))
    assert not moved.pending()


def test_each_content_keeps_its_own_artifacts_until_pruned(built):
    first = set(built.artifacts("train"))
    store(built, "nets/size.json", 2)
    assert built.run("--until", "train") == {"train": 3}
    built.build()
    assert len(built.artifacts("train")) == 6
    store(built, "nets/size.json", 1)
    assert not built.pending()

    store(built, "nets/size.json", 2)
    assert built.command("cache", "--keep", "config.yaml", "--prune").returncode == 0
    assert len(built.artifacts("train")) == 3
    assert first.isdisjoint(built.artifacts("train"))
    assert not built.pending()
