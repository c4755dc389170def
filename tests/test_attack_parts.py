"""Each part of an attack, against a plain version or the library that defines it."""

import math
from dataclasses import replace

import pytest
import torch
from test_api import After
from test_attacks import EXACT, differing
from torch import nn
from torch.nn import functional as F
from torchvision.transforms.functional import gaussian_blur, rotate

from pipeline_lib import api
from pipeline_lib.attacks.components import cosine
from pipeline_lib.attacks.parts import filters, objectives, sampling, transforms
from pipeline_lib.attacks.softening import softened
from pipeline_lib.attacks.state import State
from pipeline_lib.models.inference import InferenceModel
from pipeline_lib.seeds import stream

TRANSFORMS = ["resize_and_pad", "shuffle_and_rotate", "alter_blocks", "warp", "recolour"]


def state_of(images, first=0, bounds=(0, 1)):
    problem = api.Problem(
        models=[],
        images=images,
        labels=torch.zeros(len(images), dtype=torch.long),
        start=torch.zeros_like(images),
        epsilon=0.1,
        iterations=1,
        bounds=bounds,
        norm="linf",
        average="logits",
        seed=0,
        positions=range(first, first + len(images)),
    )
    return State(problem, objectives.cross_entropy, [], copies=1, steps=1, delta=problem.start)


@pytest.fixture
def images():
    return torch.rand(70, 3, 21, 30, generator=stream("images"))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transform_depends_on_neither_the_chunk_nor_the_range(images, name):
    transform = getattr(transforms, name)
    whole = transform(images, state_of(images))
    torch.testing.assert_close(transform(images[60:], state_of(images[60:], 60)), whole[60:])
    wide = transform(2 * images - 1, state_of(images, bounds=(-1, 1)))
    torch.testing.assert_close(wide, 2 * whole - 1, atol=1e-4, rtol=0)
    same = images[:1].expand_as(images)
    assert len(transform(same, state_of(same)).flatten(1).unique(dim=0)) > 10


def test_resize_and_pad_is_two_resizes_and_a_padding(images):
    draws, found = state_of(images).uniform(4), transforms.resize_and_pad(images, state_of(images))
    for image, ours, (chance, growth, top, left) in zip(images, found, draws.tolist(), strict=True):
        rows, columns = 21 + int(growth * 2), 30 + int(growth * 3)
        top, left = int(top * (23 - rows)), int(left * (33 - columns))
        grown = F.interpolate(image[None], (rows, columns), mode="bilinear")
        padded = F.pad(grown, (left, 33 - columns - left, top, 23 - rows - top))
        expected = F.interpolate(padded, (21, 30), mode="bilinear")[0] if chance < 0.5 else image
        torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)


def test_shuffling_and_rotating_is_that_of_slices(images):
    def pieces(x, draws, axis):
        ends = (x.shape[axis] * (1 + draws[0]).cumsum(0) / (1 + draws[0]).sum()).round().long()
        parts = x.tensor_split(ends[:-1].tolist(), axis)
        return [parts[number] for number in draws[1].argsort()]

    images = gaussian_blur(F.interpolate(images[:8], (60, 90)), 7)
    draws, angles = (torch.rand(8, *shape, generator=stream("cuts")) for shape in ((4, 2, 3), (3,)))
    found = sampling.resample(
        images, *sampling.shuffled_and_turned(draws, angles - 0.5, (60, 90)), 0
    )
    for image, ours, cuts, turns in zip(images, found, draws, angles - 0.5, strict=True):
        bands = [
            torch.cat(pieces(rotate(band, math.degrees(turn), 2), across, 2), 2)
            for band, turn, across in zip(pieces(image, cuts[0], 1), turns, cuts[1:], strict=True)
        ]
        # They differ only in how the edge of a band fades.
        assert ((ours - torch.cat(bands, 1)).abs() > 1e-3).float().mean() < 0.06


def test_with_no_rotation_every_pixel_is_kept(images):
    shuffled = transforms.shuffle_and_rotate(images, state_of(images), degrees=0)
    torch.testing.assert_close(
        *(x.flatten(2).sort().values for x in (shuffled, images)), atol=1e-4, rtol=0
    )


def test_each_block_gets_one_of_the_alterations(images):
    def alteration(block, ours):
        plain = [("flip", block.flip(axes)) for axes in ([1], [2], [1, 2])]
        plain += [
            ("roll", block.roll(n, axis)) for axis in (1, 2) for n in range(block.shape[axis])
        ]
        plain += [("darken", block * ours.sum() / block.sum())]
        found = [name for name, made in plain if torch.allclose(made, ours, atol=1e-5)]
        return found[0] if found else "noise" if (ours - block).abs().max() <= 16 / 255 else None

    state, seen = state_of(images), set()
    cuts = [(1 + state.uniform(2) * (side - 1)).long().sort().values.tolist() for side in (21, 30)]
    for *pair, rows, columns in zip(
        images, transforms.alter_blocks(images, state_of(images)), *cuts, strict=True
    ):
        for band in torch.stack(pair).tensor_split(rows, 2):
            seen |= {alteration(*block) for block in band.tensor_split(columns, 3) if block.numel()}
    assert seen == {"flip", "roll", "darken", "noise"}


def test_blur_is_a_gaussian(images):
    expected = gaussian_blur(F.pad(images, (7,) * 4), 15, 7 / 3)[..., 7:-7, 7:-7]
    torch.testing.assert_close(filters.blur(images, state_of(images)), expected)


def slope(model, x, labels):
    x = x.clone().requires_grad_()
    return torch.autograd.grad(F.cross_entropy(model(x), labels, reduction="sum"), x)[0]


def signed_step(images, delta, direction, size):
    return (images + (delta + size * direction.sign()).clamp(-0.1, 0.1)).clamp(0, 1) - images


def normed(v, p):
    return v / v.flatten(1).norm(p, 1).clamp(min=1e-30).view(-1, 1, 1, 1)


def test_vmifgsm_follows_its_equations(models, sample):
    (images, labels), model, state = sample, models[0].eval(), state_of(sample[0])
    delta, velocity, variance = torch.zeros_like(images), 0, 0
    for _ in range(4):
        gradient = slope(model, images + delta, labels)
        velocity = velocity + normed(gradient + variance, 1)
        around = [slope(model, images + delta + 0.15 * state.noise(), labels) for _ in range(3)]
        variance, delta = sum(around) / 3 - gradient, signed_step(images, delta, velocity, 0.025)
    ours = api.attack(model, *sample, 0.1, method="vmifgsm", iterations=4, neighbours=3, **EXACT)
    assert differing(ours, delta) < 0.01


def test_cwa_follows_its_equations(models, sample):
    (images, labels), models = sample, [model.eval() for model in models]
    delta, inner_velocity, velocity = torch.zeros_like(images), 0, 0
    for _ in range(3):
        joint = slope(lambda x: sum(model(x) for model in models) / 3, images + delta, labels)
        inner = signed_step(images, delta, joint, -0.1 / 15)
        for model in models:
            inner_velocity = inner_velocity + normed(slope(model, images + inner, labels), 2)
            inner = (images + (inner + 250 * inner_velocity).clamp(-0.1, 0.1)).clamp(0, 1) - images
        velocity = velocity + normed(inner - delta, 1)
        delta = signed_step(images, delta, velocity, 0.2 / 3)
    assert (
        differing(api.attack(models, *sample, 0.1, method="cwa", iterations=3, **EXACT), delta)
        < 0.03
    )


@pytest.mark.parametrize("scale", [1, 30, 1000])
def test_cross_entropy_keeps_its_direction_at_any_confidence(scale):
    logits = (scale * torch.randn(50, 6, generator=stream("logits"))).requires_grad_()
    problem = replace(state_of(torch.zeros(50, 1, 1, 1)).problem, labels=logits.argmax(1))
    (ours,) = torch.autograd.grad(problem.cross_entropy(logits[None]), logits)
    own = F.one_hot(problem.labels, 6)
    direction = (logits.double() - 1e9 * own).softmax(1) - own
    assert cosine(ours[..., None, None], direction[..., None, None]).min() > 0.9999
    expected = F.cross_entropy(logits, problem.labels, reduction="sum")
    torch.testing.assert_close(problem.cross_entropy(logits[None]), expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("method", ["ifgsm", "mifgsm", "vmifgsm"])
def test_an_over_confident_model_is_attacked_as_well(models, sample, method):
    plain, confident = (
        api.attack(After(models[0], after=lambda y, by=by: y * by), *sample, 0.1, method=method)
        for by in (1, 1000)
    )
    assert confident.flatten(1).any(1).all()
    rates = [
        api.score(models[0], sample[0], d, sample[1]).success_rate.value for d in (plain, confident)
    ]
    assert rates[1] > rates[0] - 0.1 > 0.1


def test_a_gradient_that_is_not_finite_at_some_pixels(models, sample):
    model = After(models[0], before=lambda x: x.sqrt().square())  # The digits have black pixels.
    delta = api.attack(model, *sample, 0.1, method="mifgsm")
    assert delta.flatten(1).any(1).all()
    assert api.score(models[0], sample[0], delta).fooling_ratio.value > 0.1


def test_images_that_get_no_perturbation_are_counted(models, sample):
    images = torch.cat([sample[0][:-2], torch.zeros_like(sample[0][-2:])])
    model = After(models[0], before=lambda x: x * (x.amax((1, 2, 3), keepdim=True) > 0))
    with pytest.warns(UserWarning, match="2 of 60 images got no perturbation"):
        api.attack(model, images, sample[1], 0.1)


@pytest.mark.parametrize("method", ["ifgsm", "relay", "torchattacks/BIM", "foolbox/LinfPGD"])
def test_a_targeted_attack_reaches_its_targets(models, sample, method):
    (images, labels), targets = sample, (sample[1] + 3) % 10
    how = {"method": method, "iterations": 50}
    aimed, unaimed = (
        api.attack(models[0], *sample, 0.4, targets=t, **how) for t in (targets, None)
    )
    rates = [
        api.score(models[0], images, d, labels, targets=targets).success_rate
        for d in (aimed, unaimed)
    ]
    assert rates[0].value > 0.7 > 0.3 > rates[1].value


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("torchattacks/BIM", {"alpha": 0.01}),
        ("foolbox/LinfBasicIterativeAttack", {"rel_stepsize": 0.1}),
    ],
)
def test_a_library_s_attack_gets_the_budget_in_its_own_units(models, sample, method, options):
    wide = [After(model, before=lambda x: (x + 1) / 2) for model in models]
    images, how = 2 * sample[0] - 1, {"bounds": (-1, 1)} | EXACT
    theirs = api.attack(wide, images, sample[1], 0.2, method=method, **options | how)
    assert differing(theirs, api.attack(wide, images, sample[1], 0.2, **how)) < 0.01


@pytest.mark.parametrize(
    ("method", "step"), [("torchattacks/BIM", 2.5), ("foolbox/LinfPGD", 4 / 3)]
)
def test_a_library_s_default_step_follows_the_budget(models, sample, method, step):
    options = {"random_start": False} if "foolbox" in method else {}
    how = {"iterations": 4} | EXACT
    theirs = api.attack(models[0], *sample, 0.2, method=method, **options | how)
    assert differing(theirs, api.attack(models[0], *sample, 0.2, step=step, **how)) < 0.01
    with pytest.raises(api.PerturblabError, match="Take `eps` out"):
        api.attack(models[0], *sample, 0.2, method=method, eps=0.1)


def test_parts_combine_by_name_and_as_functions(models, sample):
    parts = {
        "transforms": [lambda images, state: images, "shuffle_and_rotate"],
        "filters": {"use": "momentum", "decay": 0.5},
        "rule": {"use": "constant", "step": 2},
    }
    ours = api.attack(models[0], *sample, 0.1, method="combined", copies=2, **parts)
    assert ours.equal(
        api.attack(models[0], *sample, 0.1, method="bsr", copies=2, momentum=0.5, step=2)
    )
    with pytest.raises(api.PerturblabError, match="`filters` takes momentum"):
        api.attack(models[0], *sample, 0.1, method="combined", filters=["warp"])


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool, self.inner, self.relu = nn.MaxPool2d(2), nn.Conv2d(3, 3, 1), nn.ReLU()

    def forward(self, x):
        x = self.pool(x)
        return (x + self.relu(self.inner(x))).mean((2, 3))


def test_softening_changes_only_the_backward_pass(images):
    network, x = Residual(), images[..., :20, :].clone().requires_grad_()
    plain = InferenceModel(network, x.detach())
    soft = plain.rewritten(softened, sharpness=2, branches=0.5)
    torch.testing.assert_close(soft(x), network(x))

    pooled = network.pool(x)
    expected = (pooled + 0.5 * F.softplus(network.inner(pooled), 2)).mean((2, 3))
    ours, theirs, before, after = (
        torch.autograd.grad(logits.sum(), x)[0]
        for logits in (soft(x), expected, network(x), plain(x))
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(before, after)
