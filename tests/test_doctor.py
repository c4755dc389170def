import re

import pytest
import torch

from pipeline_lib.hardware.devices import CPU
from pipeline_lib.launch import checkup, doctor

# One network on small images stands in for the four, and a factor for a faulty compiler.
QUICK = (
    "from pipeline_lib.launch import checkup, doctor; "
    "doctor.BUILT_IN_NETWORKS = ['resnet18']; doctor.check_compiler = lambda _: None; "
    "checkup.SHAPE, checkup.GPU_BATCH, checkup.SHORT_BATCH = (3, 8, 8), 4, 4; "
    "torch.compile = lambda loss, **_: lambda *batch: 2 * loss(*batch)"
)


def test_the_doctor_finds_a_device_that_compiles_wrongly(simulated):
    simulated.simulate_a_gpu(QUICK)
    done = simulated.command("doctor")
    assert done.returncode == 1, done.stderr
    rows = re.findall(r"(?m)^(resnet18\D*?) +\d.* (\w+)$", done.stdout)
    assert rows == [
        ("resnet18", "ok"),
        ("resnet18", "ok"),
        ("resnet18, short", "ok"),
        ("resnet18, short, compiled", "DIFFERS"),
    ]
    assert re.search(r"3 train.*\nExpect about \d+ \w+ on 1 GPU", done.stdout)
    assert not simulated.artifacts()


@pytest.mark.parametrize("name", ["densenet121", "googlenet", "senet18"])
def test_sound_hardware_passes(name, monkeypatch):
    monkeypatch.setattr(checkup, "SHAPE", (3, 16, 16))
    found = checkup.examine_case(checkup.Case(name), CPU, "auto")
    assert found.agrees
    assert (found.loss_error > 0) == torch.cpu._is_avx512_bf16_supported()


def test_the_doctor_passes_a_sound_machine(fresh, monkeypatch):
    fresh.configure(studies=["decomposition"], compute={"device": "cpu"})
    monkeypatch.chdir(fresh.folder)
    monkeypatch.setattr(doctor, "BUILT_IN_NETWORKS", ["resnet18"])
    monkeypatch.setattr(checkup, "SHAPE", (3, 16, 16))
    assert doctor.examine([])


def test_the_doctor_names_an_unusable_gpu(fresh):
    fresh.list_gpus("GPU 0: Mock (UUID: GPU-0)")
    done = fresh.command("doctor")
    assert done.returncode == 1
    assert done.stderr.startswith("Error: nvidia-smi finds a GPU, but torch")
