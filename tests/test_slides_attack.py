from dataclasses import replace

import pytest
import torch

from pipeline_lib.audit.noisy_classifier import NoisyClassifier
from pipeline_lib.audit.noisy_fitting import fit
from pipeline_lib.audit.settings import Discriminator, NoisyFit
from pipeline_lib.models.perceptron import Perceptron
from pipeline_lib.models.sparse_perceptrons import SparsePerceptrons
from pipeline_lib.seeds import stream
from pipeline_lib.studies.membership.repeat import Repeat, grids
from pipeline_lib.studies.membership.settings import Membership
from pipeline_lib.studies.membership.slides_tables import TABLES
from pipeline_lib.studies.membership.variants import Variant

COUNT = 1200
SETTINGS = NoisyFit(epochs=40, hidden=[16, 16], evaluation_samples=100, learning_rate=0.03)


def repeat(settings=SETTINGS, **changes):
    member = torch.arange(COUNT) % 2 == 0

    def outputs(budget):
        logits = torch.randn(COUNT, 5, generator=stream("outputs", int(10 * budget)))
        logits[member, 0] += 4 - 2 * budget
        return logits.softmax(1)

    network = Discriminator(hidden=[8], epochs=20, learning_rate=0.1)
    made = Repeat(outputs, outputs(0.1), member, torch.arange(COUNT) < 500, settings, network, 0)
    return replace(made, **changes)


@pytest.mark.parametrize("hidden", [[], [8]])
@pytest.mark.parametrize("draws", [None, 3])
@pytest.mark.parametrize("p", ["none", "scalar", "vector", "linear", "network", "fixed"])
def test_the_model_is_the_slides_formula(p, draws, hidden):
    f, x = Perceptron([5, *hidden, 1], stream(0)), torch.rand(1, 7, 5)
    model = NoisyClassifier(f, x, p=p, hidden=[6], random=stream(1), scales=[0.3 * (p == "fixed")])
    multiplier = {
        "none": lambda: 0,
        "scalar": lambda: 0.01,
        "vector": lambda: 0.01,
        "fixed": lambda: 0.3,
        "linear": lambda: x @ model.map[0, 0],
        "network": lambda: Perceptron([5, 6, 5], stream(1))(x - x.mean(1)),
    }[p]()
    z = torch.randn(draws, 7, 5) if draws else None
    expected = f(x + multiplier * (1 if z is None else z))[..., 0]
    torch.testing.assert_close(model(x, z)[0, 0], expected)


@pytest.mark.parametrize("z", ["ones", "single", "expected"])
def test_a_run_is_the_same_alone_and_in_a_batch(z):
    variants = [Variant(p, z) for p in ("scalar", "vector", "linear", "network")]
    variants += [Variant("network", z, f="network"), Variant("fixed", z, 0.1, f="network")]
    variants += [
        Variant("fixed", z, scale, augment) for scale in (0.01, 0.3) for augment in (False, True)
    ]
    runs = [(variant, budget) for variant in variants for budget in (0.0, 1.0)]
    short = SETTINGS.model_copy(update={"epochs": 8})
    assert len(list(grids(runs))) < len(runs) / 2 - 1
    for run, together in zip(runs, repeat(short).fit_all(runs), strict=True):
        (alone,) = repeat(short).fit_all([run])
        assert alone["training_loss"] == pytest.approx(together["training_loss"], abs=1e-5)
        assert alone == pytest.approx(together, abs=0.002)


@pytest.mark.parametrize("shift", [0, -1, -100])
@pytest.mark.parametrize("learns", [True, False])
def test_skipping_dead_units_changes_nothing(shift, learns):
    """The shift of the biases switches off few units, many, or all."""
    plain = [Perceptron([5, 40, 30, 3], stream(n)).double() for n in range(2)]
    fast, random = SparsePerceptrons(plain[0], 2).requires_grad_(learns), stream("sparse")
    with torch.no_grad():
        for number, network in enumerate(plain):
            for stacked, own in zip(fast.tensors, network.tensors, strict=True):
                own += (own.ndim == 1) * shift * (0.1 + torch.rand(own.shape, generator=random))
                stacked[number] = own
    x = torch.randn(2, 4, 6, 5, generator=random, dtype=torch.float64, requires_grad=True)
    expected = torch.stack([network(rows) for network, rows in zip(plain, x, strict=True)])
    torch.testing.assert_close(found := fast(x), expected)
    (slope,) = torch.autograd.grad(expected.square().sum(), x, retain_graph=True)
    found.square().sum().backward()
    torch.testing.assert_close(x.grad, slope)
    if learns:
        expected.square().sum().backward()
        for stacked, *own in zip(fast.tensors, *(n.tensors for n in plain), strict=True):
            torch.testing.assert_close(stacked.grad, torch.stack([each.grad for each in own]))


def test_a_fit_equals_plain_adam_on_the_cross_entropy():
    data, settings = repeat(), SETTINGS.model_copy(update={"epochs": 3, "batch_size": COUNT})
    x, f = data.outputs(0)[None], Perceptron([5, 1], stream(0))
    fast, plain = (
        NoisyClassifier(f, x, p="network", hidden=[6], random=stream(1)) for _ in range(2)
    )
    lowest = fit(fast, x, data.member, z="ones", settings=settings, seed=0)
    optimiser = torch.optim.Adam(plain.parameters(), settings.learning_rate)

    def loss():
        logits = plain(x, None).flatten()
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, data.member.float())

    for _ in range(3):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), atol=1e-4, rtol=0)
    assert lowest.item() == pytest.approx(loss().item(), abs=1e-5)


def test_a_few_training_samples_agree_with_many():
    runs = [(Variant("fixed", "expected", scale), 0.0) for scale in (0.05, 0.5)]
    runs.append((Variant("vector", "expected"), 0.0))
    few, many = (
        [
            run["accuracy"]
            for run in repeat(SETTINGS.model_copy(update={"training_samples": n})).fit_all(runs)
        ]
        for n in (8, 256)
    )
    assert min(many) > 0.85
    assert few == pytest.approx(many, abs=0.015)


def test_shuffled_membership_scores_at_chance():
    runs = [(Variant(p, f=f), 0.0) for p in ("none", "network") for f in ("logistic", "network")]
    shuffled = repeat().member[torch.randperm(COUNT, generator=stream("shuffle"))]
    assert all(run["accuracy"] > 0.85 for run in repeat().fit_all(runs))
    assert all(abs(run["accuracy"] - 0.5) < 0.06 for run in repeat(member=shuffled).fit_all(runs))


def test_the_test_half_never_steers_a_fit():
    honest, run = repeat(), [(Variant("network"), 0.0)]
    flipped = repeat(member=torch.where(honest.training, honest.member, ~honest.member))
    (first,), (second,) = honest.fit_all(run), flipped.fit_all(run)
    assert first["training_loss"] == second["training_loss"]
    assert first["accuracy"] == pytest.approx(1 - second["accuracy"])


def test_the_epoch_of_lowest_training_loss_is_kept():
    data, wild = repeat(), SETTINGS.model_copy(update={"learning_rate": 1000.0, "epochs": 5})
    x, noise = data.outputs(0)[None], torch.rand(COUNT, generator=stream(3)) < 0.5
    model = NoisyClassifier(Perceptron([5, 1], stream(0)), x, p="none", hidden=[], random=stream(0))
    before = model.weight.detach().clone()
    assert fit(model, x, noise, z="ones", settings=wild, seed=0) < 0.8
    assert torch.equal(model.weight, before)


def test_a_collapsed_fit_is_marked_and_a_dead_p_is_restarted():
    flat = repeat(outputs=lambda _: torch.full((COUNT, 5), 0.2))
    results = flat.fit_all([(Variant("none"), 0.0), (Variant("network"), 0.0)])
    assert [(run["collapsed"], run["restarts"], run["accuracy"]) for run in results] == [
        (True, 0, 0.5),
        (True, 2, 0.5),
    ]
    (alone,) = repeat().fit_all([(Variant("network"), 0.0)])
    assert not alone["collapsed"]
    mixed = repeat(outputs=lambda budget: (flat if budget else repeat()).outputs(budget))
    sound, dead = mixed.fit_all([(Variant("network"), budget) for budget in (0.0, 1.0)])
    assert (sound, dead["restarts"]) == (pytest.approx(alone, abs=0.002), 2)


def test_tables_share_their_runs():
    runs = {
        id: {cell.run for cell in table.layout(Membership(), table.z).cells}
        for id, table in TABLES.items()
    }
    assert runs["exp1_randomized"] < runs["exp2_randomized"]
    assert runs["exp3_scales"] < runs["appendix_scales"]
    assert len(runs["exp2_randomized"] & runs["exp2_deterministic"] & runs["exp4_variants"]) == 6
