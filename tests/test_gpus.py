"""A first run on a machine with GPUs, through a mock nvidia-smi and the simulated device."""

import os
import re
import warnings

import pytest
import torch

from pipeline_lib.errors import PerturblabError
from pipeline_lib.hardware import compiling, gpus, usable
from pipeline_lib.hardware.chunks import chunk_for
from pipeline_lib.hardware.devices import CPU
from pipeline_lib.models.settings import Training
from pipeline_lib.models.steps.train import is_worth_compiling

FOUR = "\n".join(f"GPU {n}: Mock (UUID: GPU-{n})" for n in range(4))
SLICED = """GPU 0: Mock (UUID: GPU-0)
  MIG 3g.20gb     Device  0: (UUID: MIG-a)
  MIG 3g.20gb     Device  1: (UUID: MIG-b)
GPU 1: Mock (UUID: GPU-1)"""
MISMATCH = "Failed to initialize NVML: Driver/library version mismatch"
WATCHED = """
import os, time
from pipeline_lib.models.resnet import resnet18

def build(num_classes, in_channels):
    for change in (1, -1):
        with open("uses", "a") as file:
            print(os.environ["CUDA_VISIBLE_DEVICES"], change, file=file)
        time.sleep(2 * (change > 0))
    with open("compile caches", "a") as file:
        print(os.environ["TORCHINDUCTOR_CACHE_DIR"], file=file)
    return resnet18(num_classes, in_channels, width=8, blocks=[1])
"""
pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")


@pytest.fixture
def machine(fresh, monkeypatch):
    """Gives this process an nvidia-smi."""

    def with_listing(listing):
        fresh.list_gpus(listing)
        monkeypatch.setenv("PATH", fresh.environment["PATH"])

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return with_listing


@pytest.mark.parametrize(
    ("listing", "chosen", "expected"),
    [
        (FOUR, None, list("0123")),
        (FOUR, "3, 1", ["3", "1"]),
        (FOUR, "", []),
        (FOUR, "-1", []),
        (FOUR, "0,9,1", ["0"]),
        (FOUR, "GPU-2", ["GPU-2"]),
        (SLICED, None, ["MIG-a", "MIG-b", "1"]),
        (SLICED, "0", ["MIG-a", "MIG-b"]),
        (SLICED, "MIG-b", ["MIG-b"]),
        (MISMATCH, None, ["0"]),
        ("No devices were found", None, []),
    ],
)
def test_listed_devices(machine, monkeypatch, listing, chosen, expected):
    machine(listing)
    if chosen is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert gpus.listed() == expected


def test_an_old_driver_and_a_wheel_without_cuda_are_named(machine, monkeypatch):
    def is_available():
        warnings.warn("CUDA initialization: The NVIDIA driver is too old.", stacklevel=1)
        return False

    assert usable.count_usable_gpus("auto") == 0
    with pytest.raises(PerturblabError, match="This run asks for a GPU"):
        usable.count_usable_gpus("cuda")
    machine(FOUR)
    assert usable.count_usable_gpus("cpu") == 0
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    with pytest.raises(PerturblabError, match=r"too old.*CUDA 13\.0.*470\.82.*Update the driver"):
        usable.count_usable_gpus("auto")
    monkeypatch.setattr(torch.version, "cuda", None)
    with pytest.raises(PerturblabError, match=r"built without CUDA.*`compute.device: cpu`"):
        usable.count_usable_gpus("auto")


def test_an_unusable_gpu_stops_the_run_before_any_job(fresh):
    fresh.list_gpus(FOUR)
    assert fresh.fail().count("nvidia-smi finds a GPU, but torch") == 1
    assert not fresh.artifacts()
    assert fresh.run("membership", "--until", "defend")["defend"] == 1
    fresh.configure(compute={"device": "cpu"})
    assert fresh.run("decomposition", "--until", "train")["train"] == 3


def test_a_card_that_the_wheel_has_no_kernels_for(simulated):
    refuse = "exec('raise RuntimeError(\"CUDA error: no kernel image is available\")')"
    simulated.simulate_a_gpu(f"simcuda.HOOKS.append(lambda *_: {refuse})")
    simulated.list_gpus(FOUR)
    assert re.search("no kernel image.*install one for the card", simulated.fail())
    assert not simulated.artifacts()


@pytest.mark.parametrize("listing", [SLICED, None])
def test_jobs_spread_over_the_visible_gpus(simulated, listing):
    simulated.write({"watched.py": WATCHED})
    network = {"name": "watched", "builder": "watched.py:build", "models": 3}
    study = {"architectures": [network], "training": {"epochs": 1}}
    simulated.configure(compute={"jobs_per_gpu": 1}, decomposition=study)
    simulated.simulate_a_gpu("torch.cuda.device_count = lambda: 2")
    simulated.environment.pop("TORCHINDUCTOR_CACHE_DIR", None)
    simulated.environment["CUDA_VISIBLE_DEVICES"] = "0" if listing else "1,3"
    if listing:
        simulated.list_gpus(listing)
    simulated.run("decomposition", "--until", "train", "--cores", "8")
    assert "on 2 GPUs" in simulated.output
    assert bool(re.search(r"Provided resources: gpu=\D*2", simulated.snakemakes_log)) == bool(
        listing
    )
    busy = {}
    for device, change in map(str.split, (simulated.folder / "uses").read_text().splitlines()):
        busy[device] = busy.get(device, 0) + int(change)
        assert busy[device] <= 1
    assert set(busy) == ({"MIG-a", "MIG-b"} if listing else {"1", "3"})
    caches = set((simulated.folder / "compile caches").read_text().splitlines())
    assert caches == {str(simulated.cache / "torchinductor")}


def test_a_missing_compiler_and_missing_headers_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", "sh")
    monkeypatch.setattr(compiling.sysconfig, "get_path", lambda _: str(tmp_path))
    with pytest.raises(PerturblabError, match=r"Python\.h is missing"):
        compiling.check_compiler(CPU)
    (tmp_path / "Python.h").touch()
    monkeypatch.setattr(torch, "compile", lambda _: 1 / 0)
    with pytest.raises(PerturblabError, match=r"torch\.compile fails: division by zero"):
        compiling.check_compiler(CPU)
    monkeypatch.delenv("CC")
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(PerturblabError, match="no C compiler"):
        compiling.check_compiler(CPU)


def test_with_no_compiler_a_long_training_runs_uncompiled_and_says_so(monkeypatch, caplog):
    monkeypatch.setenv("CC", "no-such-compiler")
    assert not is_worth_compiling(Training(), torch.device("cuda"), 50_000)
    assert "Training uncompiled, which is slower. There is no C compiler" in caplog.text


def test_jobs_that_share_a_card_leave_half_of_it_to_temporary_values(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (1200, 1200))
    monkeypatch.setenv(gpus.PLACES_VARIABLE, "")  # So that it is taken away afterwards.
    for jobs, chunk in {1: 300, 2: 300, 6: 100}.items():
        gpus.offer(["0"], jobs)
        assert chunk_for(torch.device("cuda"), bytes_per_image=1) == chunk
