"""Checkpoints as training scripts save them."""

import argparse
import copy
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel

from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.checkpoints import classes_in, load_strictly, read_checkpoint, weights_for


class Network(nn.Module):
    def __init__(self, classes=3, depth=1):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(2, 2, 1) for _ in range(depth)), nn.BatchNorm2d(2)
        )
        self.model = nn.Linear(2, classes)  # A name that wrappers use too.


class Holder(nn.Module):
    def __init__(self, **modules):
        super().__init__()
        for name, module in modules.items():
            self.add_module(name, module)


def with_parallel_features(network):
    network = copy.deepcopy(network)
    network.features = Holder(module=network.features)
    return network.state_dict()


def load(content, folder, key="", **saving):
    torch.save(content, path := folder / "a.pt", **saving)
    network = Network()
    load_strictly(network, weights_for(network, read_checkpoint(path), path=path, key=key), path)
    return network.state_dict()


LOSS = nn.CrossEntropyLoss(torch.ones(3))
SAVED_AS = {
    "plain": lambda n: n.state_dict(),
    "DataParallel, compiled": lambda n: Holder(module=Holder(_orig_mod=n)).state_dict(),
    "nested": lambda n: {"model": Holder(module=n).state_dict(), "epoch": 3},
    "Lightning": lambda n: {"state_dict": Holder(model=n, loss=LOSS).state_dict()},
    "any attribute": lambda n: {"state_dict": Holder(backbone=n).state_dict()},
    "parallel features": with_parallel_features,
    "averaged": lambda n: AveragedModel(n).state_dict(),
    "timm": lambda n: {"state_dict": n.state_dict(), "args": argparse.Namespace(out=Path("x"))},
    "numpy": lambda n: {"net": n.state_dict(), "best": np.float64(0.9), "curve": np.ones(3)},
    "history": lambda n: {"net": n.state_dict(), "log": defaultdict(list, loss=[1.0])},
    "optimiser": lambda n: {"weights": n.state_dict(), "sgd": {0: {"momentum": torch.ones(2)}}},
    "beside an average": lambda n: {
        "state_dict_ema": Network().state_dict(),
        "state_dict": n.state_dict(),
    },
    "with an average inside": lambda n: n.state_dict() | Holder(ema=Network()).state_dict(),
}


@pytest.mark.parametrize("kind", SAVED_AS)
def test_each_kind_gives_the_weights(tmp_path, kind):
    network = Network()
    torch.testing.assert_close(load(SAVED_AS[kind](network), tmp_path), network.state_dict())


def test_the_format_before_torch_1_6(tmp_path):
    weights = Network().state_dict()
    torch.testing.assert_close(
        load(weights, tmp_path, _use_new_zipfile_serialization=False), weights
    )


def test_the_user_chooses_among_several(tmp_path):
    content = {"student": Network().state_dict(), "teacher": Network().state_dict()}
    torch.testing.assert_close(load(content, tmp_path, "teacher"), content["teacher"])
    with pytest.raises(PerturblabError, match=r"'student', 'teacher'. Name one as `weights_key`"):
        load(content, tmp_path)
    with pytest.raises(PerturblabError, match=r"under 'ema'. Its names start with 'student"):
        load(content, tmp_path, "ema")
    torch.testing.assert_close(load({"a": content}, tmp_path, "teacher"), content["teacher"])
    with pytest.raises(PerturblabError, match=r"start with 'a.teacher', 'b.teacher'"):
        load({"a": content, "b": content}, tmp_path, "teacher")


def test_loading_is_strict_and_runs_no_code(tmp_path):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for content, message in [
        (Marker(), "never"),
        (Network(), "never"),
        ([1], "must hold"),
        (dict(list(Network().state_dict().items())[1:]), "Missing key"),
        (Network().state_dict() | {"extra.weight": torch.ones(1)}, "Unexpected key"),
        (Network(depth=2).state_dict(), "does not fit"),
    ]:
        with pytest.raises(PerturblabError, match=message):
            load(content, tmp_path)
    load({"model": Network().state_dict(), "hook": Marker()}, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_the_number_of_classes_is_read_from_the_weights():
    assert classes_in(Network(classes=7).state_dict(), Network(), 3) == 7
    assert classes_in(Network().state_dict(), Network(), 3) == 3
