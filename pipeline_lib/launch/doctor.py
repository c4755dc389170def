"""`perturblab doctor`: checks each device against the CPU, and times the config."""

from pathlib import Path

import torch

from pipeline_lib.config import Config, validate
from pipeline_lib.config.reading import read_layers
from pipeline_lib.engine.artifact import share_compile_cache
from pipeline_lib.engine.receipts import processor
from pipeline_lib.engine.staleness import find_work
from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware import cores, gpus
from pipeline_lib.hardware.compiling import check_compiler
from pipeline_lib.hardware.devices import CPU, compute_type, one_thread
from pipeline_lib.hardware.memory import JOB_BYTES, keep_freed_memory
from pipeline_lib.hardware.usable import count_usable_gpus
from pipeline_lib.launch import survey
from pipeline_lib.launch.checkup import Case, Findings, examine_case
from pipeline_lib.launch.estimate import time_left, work_left
from pipeline_lib.launch.targets import ALL, Plan, requests_of
from pipeline_lib.models.settings import BUILT_IN_NETWORKS

ROW = "{:<32}{:>10}{:>10}{:>9}{:>9}{:>9}{:>10}  {}"
HEADER = ROW.format("", "training", "attack", "peak", "logits", "loss", "gradient", "")
UNITS = ROW.format("network", "images/s", "images/s", "MB", "differ", "differs", "cosine", "")


def _row(case: Case, found: Findings) -> str:
    return ROW.format(
        case.name + ", short" * case.is_short + ", compiled" * case.is_compiled,
        f"{found.trained_per_second:,.0f}",
        f"{found.attacked_per_second:,.0f}",
        f"{found.peak_bytes / 1e6:,.0f}",
        f"{found.logit_error:.0e}",
        f"{found.loss_error:.0e}",
        f"{found.gradient_cosine:.3f}",
        "ok" if found.agrees else "DIFFERS",
    )


def _cases(device: torch.device, config: Config, is_first_of_its_kind: bool) -> list[Case]:
    """Compiling a full-size network takes minutes, so those with one block a stage stand in."""
    cases = [Case(name) for name in BUILT_IN_NETWORKS]
    if device == CPU:
        print("Runs never compile on a CPU, where it does not pay.")
    elif config.compute.compile and is_first_of_its_kind:
        try:
            check_compiler(device)
        except PerturblabError as error:
            print(f"Runs will train uncompiled. {error}")
        else:
            for name in BUILT_IN_NETWORKS:
                cases += [Case(name, is_short=True, is_compiled=on) for on in (False, True)]
    return cases


def _name(device: torch.device) -> str:
    return f"{processor()}, one core" if device == CPU else torch.cuda.get_device_name(device)


def _examine_device(device: torch.device, config: Config, earlier: list[torch.device]) -> bool:
    name = _name(device)
    dtype = str(compute_type(device, config.compute.precision)).removeprefix("torch.")
    print(f"\n{device}: {name}, in {dtype}", flush=True)
    cases, is_sound = _cases(device, config, name not in map(_name, earlier)), True
    print(HEADER, UNITS, sep="\n")
    for case in cases:
        try:
            found = examine_case(case, device, config.compute.precision)
        except (RuntimeError, PerturblabError) as error:
            print(f"{case.name} FAILS: {str(error).strip().splitlines()[0]}", flush=True)
            is_sound = False
        else:
            print(_row(case, found), flush=True)
            is_sound &= found.agrees
    return is_sound


def _time_the_config(config: Config) -> None:
    plan = Plan(config)
    results = plan.results(requests_of(ALL, config))
    outputs = find_work(plan.graph, results, lambda _: False).pending
    pending = [task for task in plan.graph.tasks.values() if task.output in outputs]
    print(f"\nThe config {config.name!r}. {work_left(pending)}", flush=True)
    if pending:
        found = survey.take(
            {output: task.spec for output, task in plan.graph.tasks.items()},
            [task.output for task in pending],
            device=config.compute.device,
            may_run_users_code=True,
        )
        print(time_left(found, pending, cores.usable()))


def examine(config_files: list[Path]) -> bool:
    """Prints its findings, and returns whether every device agrees with the CPU."""
    config = validate(read_layers(config_files))
    keep_freed_memory(JOB_BYTES)
    if count := count_usable_gpus(config.compute.device):
        share_compile_cache()
    print(
        f"torch {torch.__version__}. Cores: {cores.usable()}. GPUs: {len(gpus.listed()) or count}."
    )
    print("Each network trains and is attacked briefly, and is compared with float32 on the CPU.")
    with one_thread():
        devices = [CPU, *(torch.device("cuda", index) for index in range(count))]
        verdicts = [_examine_device(d, config, devices[:n]) for n, d in enumerate(devices)]
    _time_the_config(config)
    if not all(verdicts):
        print(
            "\nA device fails, or differs from float32 on the CPU. Try `compute.precision: float32`"
            ", `compute.compile: false`, or another version of torch."
        )
    return all(verdicts)
