"""Differentially private SGD (Abadi et al. 2016), through Opacus."""

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from opacus import PrivacyEngine
from opacus.accountants.utils import get_noise_multiplier
from opacus.utils.batch_memory_manager import BatchMemoryManager
from opacus.validators import ModuleValidator
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

from pipeline_lib.errors import blaming
from pipeline_lib.hardware.devices import true_float32
from pipeline_lib.models.pixels import to_unit
from pipeline_lib.models.settings import DpSgd
from pipeline_lib.progress import track
from pipeline_lib.seeds import derive

# The gradients of single records that are held at once, in values.
GRADIENT_VALUES = 2**25
EPSILON_SLACK = 0.01
# The rate times the noise of all steps on one weight. Chosen on Location30's spare records.
NOISE_ON_A_WEIGHT, HIGHEST_RATE = 0.18, 4


def fit_for_dp_sgd(network: nn.Module) -> nn.Module:
    """Batch norms, which mix the records of a batch, become group norms.

    With more groups than one, a group could be a single value, and its norm would erase it.
    """
    if ModuleValidator.is_valid(network.train()):
        return network
    return ModuleValidator.fix(network, num_groups=1)


def _is_all_linear(model: nn.Module) -> bool:
    """Then a gradient's norm follows from a layer's input and output, without the gradient."""
    holders = [each for each in model.modules() if list(each.parameters(recurse=False))]
    works_in_place = any(getattr(each, "inplace", False) for each in model.modules())
    return all(type(each) is nn.Linear for each in holders) and not works_in_place


def _make_gradient_contiguous(module: nn.Module, inputs: Any, output: Tensor) -> None:
    """torch takes a convolution's gradient for each record only from one that is contiguous."""
    if output.requires_grad:
        output.register_hook(Tensor.contiguous)


def noise_multiplier(settings: DpSgd, steps_an_epoch: int) -> float:
    """The accountant's error is on the safe side. Less of it would take seconds for each model."""
    return get_noise_multiplier(
        target_epsilon=settings.epsilon,
        target_delta=settings.delta,
        sample_rate=1 / steps_an_epoch,
        steps=settings.epochs * steps_an_epoch,
        accountant="prv",
        epsilon_tolerance=EPSILON_SLACK * settings.epsilon,
        eps_error=EPSILON_SLACK * settings.epsilon,
    )


def _usual_rate(settings: DpSgd, *, noise: float, records: int, steps_an_epoch: int) -> float:
    """A rate that suits one epsilon drowns the weights in noise at a smaller one."""
    of_all_steps = noise * math.sqrt(settings.epochs * steps_an_epoch) / (records / steps_an_epoch)
    return min(NOISE_ON_A_WEIGHT / of_all_steps, HIGHEST_RATE) / settings.max_grad_norm


@contextmanager
def _quietly() -> Iterator[None]:
    """Opacus warns of its own arithmetic, and that seeded noise is not fit to ship."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="opacus")
        warnings.filterwarnings("ignore", "Full backward hook")
        yield


@true_float32()
@_quietly()
def train_privately(
    model: nn.Module, inputs: Tensor, labels: Tensor, *, settings: DpSgd, seed: int
) -> float:
    """Trains in place, on the device of `inputs`. Returns the epsilon that the accountant gives."""
    torch.manual_seed(derive(seed, "dp-sgd"))
    is_ghost, engine = _is_all_linear(model.to(inputs.device).train()), PrivacyEngine()
    rows = DataLoader(TensorDataset(torch.arange(len(labels))), settings.batch_size)
    with blaming(advice="Opacus refuses it."):
        noise = noise_multiplier(settings, len(rows))
        rate = settings.learning_rate or _usual_rate(
            settings, noise=noise, records=len(labels), steps_an_epoch=len(rows)
        )
        private, optimiser, *own_loss, poisson_batches = engine.make_private(
            module=model,
            optimizer=torch.optim.SGD(model.parameters(), rate),
            criterion=nn.CrossEntropyLoss(),
            data_loader=rows,
            noise_multiplier=noise,
            max_grad_norm=settings.max_grad_norm,
            grad_sample_mode="ghost" if is_ghost else "ew",
        )
    loss = own_loss[0] if is_ghost else F.cross_entropy
    weights = sum(parameter.numel() for parameter in model.parameters())
    at_once = len(labels) if is_ghost else max(GRADIENT_VALUES // weights, 1)
    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d):
                hooks.enter_context(layer.register_forward_hook(_make_gradient_contiguous))
        for epoch in track(range(settings.epochs), doing="epochs"):
            optimiser.param_groups[0]["lr"] = rate * (1 - epoch / settings.epochs)
            with BatchMemoryManager(
                data_loader=poisson_batches, max_physical_batch_size=at_once, optimizer=optimiser
            ) as parts:
                for (part,) in parts:
                    loss(private(to_unit(inputs[part])), labels[part]).backward()
                    optimiser.step()
                    optimiser.zero_grad()
    private.to_standard_module().eval()
    return engine.accountant.get_epsilon(settings.delta, eps_error=EPSILON_SLACK * settings.epsilon)
