import copy

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from pipeline_lib import api
from pipeline_lib.attacks.components import cosine


class After(nn.Module):
    def __init__(self, model, before=lambda x: x, after=lambda y: y):
        super().__init__()
        self.model, self.before, self.after = model, before, after

    def forward(self, x):
        return self.after(self.model(self.before(x)))


def test_models_and_images_are_left_as_they_were(models, sample):
    mine = copy.deepcopy(models[0]).train()
    before = copy.deepcopy((mine.state_dict(), sample))
    with torch.no_grad():
        parts = api.decompose(mine, models[1:], *sample, 0.1)
    assert api.score(mine, sample[0], parts.dx, sample[1]).success_rate.value > 0.3
    assert all(module.training for module in mine.modules())
    assert all(p.requires_grad and p.grad is None for p in mine.parameters())
    torch.testing.assert_close((mine.state_dict(), sample), before, rtol=0, atol=0)
    assert cosine(parts.noise, parts.nr).abs().max() < 1e-5


def test_arch_is_orthogonal_to_data(models, sample):
    parts = api.decompose_architecture(models[:1], models[1:], *sample, 0.1)
    assert (
        cosine(parts.arch, parts.data).abs().max()
        < 1e-5
        < cosine(parts.arch, parts.source_nr).min()
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        ({"after": lambda y: y.softmax(1)}, "returns probabilities"),
        ({"after": lambda y: y + torch.rand_like(y)}, "random at evaluation"),
        ({"after": lambda y: y.detach()}, "zero gradient"),
        ({"before": lambda x: (x * 16).round() / 16}, "zero gradient"),
        ({"after": lambda y: y.roll(1, 1)}, "every label were one higher"),
        ({"after": lambda y: y.roll(5, 1)}, "chance level"),
        ({"before": lambda x: x / 255}, "chance level"),
        ({"after": lambda y: (y, y)}, "one tensor of logits"),
        ({"after": lambda y: y[:, :5]}, "5 logits for 10 classes"),
        ({"before": lambda x: x[:, :2]}, "fails on images"),
    ],
)
def test_a_misleading_model_is_refused(models, sample, spoil, message):
    with pytest.raises(api.PerturblabError, match=message):
        api.attack(After(models[0], **spoil), *sample, 0.1)


def test_bad_arguments_are_refused(models, sample):
    images, labels = sample
    for arguments, message in [
        ((images * 255, labels, 0.1), "out of range"),
        ((images, labels[1:], 0.1), "60 labels"),
        ((images, labels, -0.1), "at least 0"),
        ((images, labels, 8), "8/255"),
        ((images[0], labels, 0.1), "shape"),
    ]:
        with pytest.raises(api.PerturblabError, match=message):
            api.attack(models, *arguments)


@pytest.mark.parametrize("channels", [1, 3])
def test_png_export_loses_nothing(tmp_path, channels):
    levels = torch.randint(8, 248, (2, channels, 5, 7))
    steps = torch.randint(-8, 9, levels.shape)
    paths = api.save_png(levels / 127.5 - 1, steps / 127.5, tmp_path, (-1, 1))
    saved = np.stack([np.atleast_3d(Image.open(path)) for path in paths]).transpose(0, 3, 1, 2)
    assert np.array_equal(saved, levels + steps)
    with pytest.raises(api.PerturblabError, match="exists"):
        api.save_png(levels / 255, steps / 255, tmp_path)
