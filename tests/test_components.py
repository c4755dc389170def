import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline_lib.decomposition import components as c
from pipeline_lib.decomposition.recipes import cook
from pipeline_lib.decomposition.scores import fooling_ratio, mean, success_rate


@st.composite
def pairs(draw):
    stream = torch.Generator().manual_seed(draw(st.integers(0, 2**32)))
    shape = (draw(st.integers(1, 4)), draw(st.integers(1, 3)), 5, 4)
    return [torch.randn(shape, generator=stream) * 10.0 ** draw(st.integers(-12, 3)) for _ in "uv"]


@given(pairs())
def test_the_residual_is_orthogonal_for_each_image(pair):
    assert c.cosine(c.residual(*pair), pair[1]).abs().max() < 1e-5


@given(pairs())
def test_the_coefficients_rebuild_dx(pair):
    dx, nr = pair
    a, b = (v.view(-1, 1, 1, 1) for v in c.coefficients(dx, nr))
    rebuilt = a * c.unit(c.residual(dx, nr)) + b * c.unit(nr)
    assert (c.length(rebuilt - dx) < 1e-5 * c.length(dx)).all()


@given(pairs(), st.floats(0, 2))
def test_alpha_scales_what_is_left_along_nr(pair, alpha):
    dx, nr = pair
    left = c.dot(c.residual(dx, nr, alpha), c.unit(nr)) - (1 - alpha) * c.dot(dx, c.unit(nr))
    assert (left.abs() < 1e-5 * c.length(dx)).all()


@given(pairs(), st.floats(0.1, 5))
def test_a_recombination_lies_on_the_ball_and_ignores_lengths(pair, ratio):
    nr, noise = pair
    mixed = c.recombine(nr, noise, ratio, 0.03)
    assert torch.equal(mixed.abs(), torch.full_like(mixed, 0.03))
    assert torch.equal(mixed, c.recombine(4 * nr, noise / 8, ratio, 0.03))
    assert torch.allclose(
        c.length(c.recombine(nr, noise, ratio, 2.0, "l2")).float(), torch.tensor(2.0)
    )


def test_the_ratio_weighs_nr():
    nr, noise = torch.tensor([[[[1.0, 1.0]]]]), torch.tensor([[[[1.0, -1.0]]]])
    assert c.recombine(nr, noise, 2, 1).flatten().tolist() == [1, 1]
    assert c.recombine(nr, noise, 0.5, 1).flatten().tolist() == [1, -1]


def test_zero_vectors_are_safe():
    v, zero = torch.ones(2, 1, 2, 2), torch.zeros(2, 1, 2, 2)
    assert torch.equal(c.residual(v, zero), v)
    for result in (c.unit(zero), c.clip_to_ball(zero, 0.0, "l2"), c.recombine(zero, zero, 1, 1)):
        assert torch.equal(result, zero)


def test_rounding_lands_on_grey_levels():
    images = torch.randint(256, (3, 1, 4, 4)) / 127.5 - 1
    delta = torch.randn(3, 1, 4, 4) * 0.1
    rounded = cook(["8 bits", "d"], {"d": delta}, images, (-1, 1), 0.1, "linf")
    levels = (images + rounded + 1) * 127.5
    assert torch.allclose(levels, levels.round(), atol=1e-3)
    assert (images + rounded - (images + delta).clamp(-1, 1)).abs().max() <= 1 / 255 + 1e-6


def test_fooling_compares_with_the_clean_prediction_and_success_skips_errors():
    labels, clean = np.array([0, 0, 0, 0]), np.array([[0, 0, 1, 1], [0, 0, 0, 0]])
    attacked = np.array([[1, 0, 0, 0], [0, 0, 0, 0]])
    assert fooling_ratio(clean, attacked).value == pytest.approx(0.375)
    assert success_rate(clean, attacked, labels).value == pytest.approx(0.25)


def test_intervals_cover_the_truth_when_models_and_images_both_vary():
    random, covered = np.random.default_rng(0), 0
    for _ in range(100):
        chance = 0.5 + random.uniform(-0.1, 0.1, (9, 1)) + random.uniform(-0.3, 0.3, 300)
        low, high = mean(random.random((9, 300)) < chance).interval
        covered += low <= 0.5 <= high
        assert high - low < 0.2
    assert covered >= 90
