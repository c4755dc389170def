"""Rates, their intervals, and the 8-bit images that are scored and saved."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from test_api import After
from torch.nn import functional as F

from pipeline_lib import api
from pipeline_lib.attacks.components import saturate
from pipeline_lib.attacks.perturbation_files import export_png
from pipeline_lib.attacks.rounding import size_of, to_levels
from pipeline_lib.attacks.scores import mean
from pipeline_lib.seeds import stream
from pipeline_lib.storage import save_arrays


@pytest.mark.parametrize(("hits", "count"), [(8, 8), (0, 8), (3, 20), (150, 200)])
def test_one_model_s_interval_is_jeffreys(hits, count):
    low, high = stats.beta.interval(0.95, hits + 0.5, count - hits + 0.5)
    expected = (low if hits else 0, high if hits < count else 1)
    assert mean(np.arange(count)[None] < hits).interval == pytest.approx(expected, abs=0.03)


def test_two_rates_of_one_are_not_known_to_be_equal():
    few, many = (mean(np.ones((2, count), bool)) for count in (8, 800))
    assert (few - few).interval[1] > 0.1 > 0.01 > (many - many).interval[1]


def test_each_victim_has_its_figure_and_is_checked(models, sample):
    images, labels = sample
    delta, robust = api.attack(models[0], *sample, 0.15), After(models[0], before=lambda _: images)
    score = api.score([models[0], robust], images, delta, labels, check=False)
    plain, unmoved = (each.success_rate.value for each in score.by_model)
    assert plain > 0.3 > unmoved == 0
    assert score.success_rate.value == pytest.approx(plain / 2)

    with_background = After(models[1], after=lambda y: F.pad(y, (1, 0), value=-100))
    with pytest.raises(api.PerturblabError, match="every label were one higher"):
        api.score(with_background, images, delta, labels)
    quantising = After(
        models[1], before=lambda x: (16 * x).round() / 16, after=lambda y: y.softmax(1)
    )
    assert api.score(quantising, images, delta, labels).success_rate.value > 0


@given(st.floats(1, 20), st.sampled_from(["linf", "l2"]), st.booleans())
def test_rounding_stays_in_the_ball(levels, norm, on_the_grid):
    images, direction = torch.rand(2, 4, 3, 5, 5, generator=stream("rounding"))
    images = (255 * images).round() / 255 if on_the_grid or norm == "l2" else images
    delta = saturate(direction - 0.5, levels / 255, norm)
    found = to_levels(images, delta, bounds=(0, 1), epsilon=levels / 255, norm=norm)
    assert size_of(found - 255 * images, norm).max() <= levels + 0.01
    assert (found - 255 * (images + delta).clamp(0, 1)).abs().max() < 1


def test_export_says_when_a_component_leaves_the_ball(tmp_path):
    image, epsilon = torch.full((2, 1, 4, 4), 100 / 127.5 - 1), 0.03
    arrays = {"image": image, "label": [0, 0], "index": [0, 1], "dx": 0 * image + epsilon}
    arrays["noise"] = arrays["dx"] * torch.tensor([0.5, 1.5]).view(2, 1, 1, 1)
    about = {"epsilon": epsilon, "norm": "linf", "pixel_range": (-1.0, 1.0), "settings": {}}
    save_arrays(path := tmp_path / "a.h5", arrays, **about)
    said = export_png(path, None, tmp_path / "dx")
    assert said.endswith("up to 3 grey levels from the originals, and epsilon is 3.825.")
    assert export_png(path, "noise", tmp_path / "noise").endswith("the epsilon ball in 1 of them.")
