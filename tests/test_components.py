from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pipeline_lib.attacks import component_specs as specs
from pipeline_lib.attacks import components as c
from pipeline_lib.attacks.scores import fooling_ratio, mean, success_rate
from pipeline_lib.attacks.specs import Perturbation
from pipeline_lib.attacks.steps import decompose
from pipeline_lib.engine.artifact import Artifact
from pipeline_lib.seeds import stream
from pipeline_lib.storage import load_arrays, save_arrays


@st.composite
def pairs(draw):
    random = torch.Generator().manual_seed(draw(st.integers(0, 2**32)))
    shape = (draw(st.integers(1, 4)), draw(st.integers(1, 3)), 5, 4)
    return [torch.randn(shape, generator=random) * 10.0 ** draw(st.integers(-12, 3)) for _ in "uv"]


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


def test_each_kind_of_component(tmp_path):
    images = torch.randint(256, (3, 1, 4, 4), dtype=torch.uint8)
    dx, first, second = torch.randn(3, *images.shape, generator=stream("deltas")) * 0.1
    file = Artifact(path=tmp_path / "in.h5")
    arrays = {"image": images, "label": [0] * 3, "index": [0] * 3}
    save_arrays(file.path, arrays | {"dx": dx, "1": first, "2": second}, classes=["a"])
    spec = specs.Decompose(
        images=file,
        bounds=(-1, 1),
        epsilon=0.05,
        norm="linf",
        whole=Perturbation(file=file, name="dx"),
        along=[Perturbation(file=file, name=name) for name in "12"],
        components={
            "nr": specs.Plain(part="along"),
            "noise": specs.Plain(part="residual"),
            "half": specs.PartialResidual(alpha=0.5),
            "saturated": specs.Saturated(part="whole"),
            "mixed": specs.Recombined(ratio=1e9),
            "clipped": specs.Clipped(part="whole"),
            "rescaled": specs.Rescaled(part="along", to_length_of="whole"),
            "rounded": specs.RoundedToBytes(part="whole"),
            "signs": specs.RandomSigns(seed=0),
        },
    )
    decompose.run(spec, SimpleNamespace(output=tmp_path / "out.h5"))
    made = {name: torch.from_numpy(v) for name, v in load_arrays(tmp_path / "out.h5").items()}
    nr, clean = (first + second) / 2, images / 127.5 - 1
    levels = (((clean + dx).clamp(-1, 1) - clean) * 127.5).round()
    furthest = (127.5 * dx.abs().amax((1, 2, 3), keepdim=True)).floor()
    expected = {
        "nr": nr,
        "noise": c.residual(dx, nr),
        "half": (dx + c.residual(dx, nr)) / 2,
        "saturated": 0.05 * dx.sign(),
        "mixed": 0.05 * nr.sign(),
        "clipped": dx.clamp(-0.05, 0.05),
        "rescaled": (nr * c.length(dx) / c.length(nr)).float(),
        "rounded": (levels.clamp(-furthest, furthest)) / 127.5,
    }
    assert made.pop("signs").unique().tolist() == pytest.approx([-0.05, 0.05])
    torch.testing.assert_close(made, expected)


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
