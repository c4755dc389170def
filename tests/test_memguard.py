import copy

import numpy as np
import pytest
import torch
from plain_memguard import plain_noise
from torch import nn

from pipeline_lib import api
from pipeline_lib.audit.discriminator import ranked
from pipeline_lib.audit.halves import reference_half
from pipeline_lib.audit.memguard import find_noise, guard
from pipeline_lib.audit.settings import DefenceClassifier
from pipeline_lib.models import perceptron
from pipeline_lib.models.descent import descend
from pipeline_lib.models.perceptron import Perceptron
from pipeline_lib.models.settings import Descent
from pipeline_lib.seeds import stream
from pipeline_lib.studies.membership.splits import check_disjoint, make_splits


@pytest.fixture(scope="module")
def logits():
    """Of 200 confident members, then of 200 others."""
    values = torch.randn(400, 6, generator=stream("logits"))
    values[torch.arange(200), torch.arange(200) % 6] += 5
    return values


@pytest.fixture(scope="module")
def defence(logits):
    settings = DefenceClassifier(hidden=[16, 8], epochs=60, learning_rate=0.05)
    return api.MemGuard(logits[:200], logits[200:], settings=settings, seed=0)


@pytest.fixture(params=["as installed", "missing"])
def onednn(request, monkeypatch):
    if request.param == "missing":
        monkeypatch.setattr(torch.ops, "mkldnn", object())
    perceptron.has_onednn_linear.cache_clear()
    yield
    perceptron.has_onednn_linear.cache_clear()


@pytest.mark.parametrize("widths", [[30, 1], [7, 33, 16, 5]])
def test_the_perceptron_equals_torch_layers(widths, onednn):
    fast, layers = Perceptron(widths, stream(0)), []
    for weight, bias in zip(fast.tensors[::2], fast.tensors[1::2], strict=True):
        nn.init.normal_(bias)
        layers += [nn.Linear(*weight.shape[::-1]), nn.ReLU()]
        layers[-2].load_state_dict({"weight": weight, "bias": bias})
    x = torch.randn(3, 11, widths[0], requires_grad=True)
    results = [
        (y := model(x), torch.autograd.grad(y.square().sum(), [x, *model.parameters()]))
        for model in (fast, nn.Sequential(*layers[:-1]))
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_16_bit_descent_stays_near_float32():
    x = torch.randn(200, 20, generator=stream(1))
    labels, start = x[:, :4].argmax(1), Perceptron([20, 32, 4], stream(0))(x)
    exact, fast = (
        descend(
            Perceptron([20, 32, 4], stream(0)),
            x,
            labels,
            loss=nn.functional.cross_entropy,
            settings=Descent(epochs=20, learning_rate=0.1),
            random=stream(2),
            name="network",
            dtype=dtype,
        )(x)
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert fast.dtype == torch.float32
    assert 0 < (fast - exact).norm() < 0.03 * (start - exact).norm()


def test_batched_phase_one_equals_the_plain_version(defence, logits):
    g, chosen = copy.deepcopy(defence.g).double(), ranked(logits[::20].double())
    noisy, found = find_noise(g, chosen)
    assert 10 <= found.sum() < len(found)
    for row, scores, success in zip(chosen, noisy, found, strict=True):
        expected = plain_noise(g, row)
        assert bool(success) == (expected is not None)
        torch.testing.assert_close(
            scores, expected if success else row.softmax(0), atol=1e-6, rtol=0
        )


def test_the_label_holds_where_crossing_would_change_it():
    def g(scores):
        return 10 * (scores[..., :1] - scores[..., 1:2]) + 1

    chosen = torch.tensor([[1.0, 0.5, -1.0]], dtype=torch.float64)
    noisy, found = find_noise(g, chosen)
    assert plain_noise(g, chosen[0]) is None
    assert not found.any()
    assert torch.equal(noisy, chosen.softmax(1))


def test_a_flat_defence_classifier_leaves_records_undefended(logits):
    guarded = guard(lambda scores: scores[:, :1] * 0 + 1, logits[:5], 0)
    assert not guarded.found.any()
    assert np.array_equal(guarded.release(1), guarded.plain)


@pytest.mark.parametrize("budget", [0, 0.05, 0.3, 1])
def test_labels_stay_and_the_budget_holds(defence, logits, budget):
    guarded = guard(defence.g, logits, 0)
    released = guarded.release(budget)
    assert np.array_equal(released.argmax(1), logits.argmax(1))
    assert np.allclose(released.sum(1), 1, atol=1e-5)
    expected = guarded.chance(budget) * guarded.distortion
    assert expected.max() <= budget + 1e-12
    assert np.abs(released - guarded.plain).sum(1).mean() == pytest.approx(
        expected.mean(), abs=0.04
    )
    assert guarded.helps.mean() > 0.5
    assert np.allclose(expected, guarded.helps * guarded.distortion.clip(max=budget))


def test_asking_again_reveals_nothing_more(defence, logits):
    whole = defence.defend(logits, 0.2)
    assert 0.1 < (np.abs(whole - logits.softmax(1).numpy()).max(1) > 1e-4).mean() < 0.9
    assert np.allclose(defence.defend(logits.flip(0)[:100], 0.2), whole[::-1][:100], atol=1e-3)


def test_bad_input(defence, logits):
    for scores, budget, message in [
        (logits[:3], -1, "budget"),
        (logits[:3] / 0, 1, "infinite"),
        (logits[:3, :4], 1, "6 scores"),
    ]:
        with pytest.raises(api.PerturblabError, match=message):
            defence.defend(scores, budget)


def test_splits():
    splits = make_splits(5010, 1000, 0)
    assert [len(rows) for rows in splits.values()] == [1000, 1000, 1000, 500, 500, 2000]
    with pytest.raises(api.PerturblabError, match="overlap"):
        check_disjoint(splits | {"audited_others": splits["members"]})
    with pytest.raises(api.PerturblabError, match="at most 356"):
        make_splits(1797, 1000, 0)
    halves = np.stack([reference_half(100, number, 0) for number in range(6)])
    assert set(halves.sum(0)) == {3}
    assert len(np.unique(halves, axis=0)) == 6
