import os
import shutil
import subprocess

import pytest
import torch
from driver import SHARED, Package, Project
from filelock import FileLock
from hypothesis import settings

from pipeline_lib.data.images import read_digits
from pipeline_lib.data.specs import Sample
from pipeline_lib.models.building import Normalised
from pipeline_lib.models.resnet import resnet18
from pipeline_lib.models.settings import Training
from pipeline_lib.models.training import Trainer

os.environ["OMP_NUM_THREADS"] = "1"  # For the commands that tests start; xdist fills the cores.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Each would compile the package anew.
torch.set_num_threads(1)
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    """So that what a test draws does not depend on which tests its worker ran before."""
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return SHARED / "data"


@pytest.fixture(scope="session")
def digits():
    """By split, images in [0, 1] with three channels, and labels."""
    samples = {split: read_digits(Sample(split=split)) for split in ("train", "test")}
    return {
        split: (
            torch.from_numpy(s.read(slice(None))).repeat(1, 3, 1, 1),
            torch.from_numpy(s.labels),
        )
        for split, s in samples.items()
    }


@pytest.fixture(scope="session")
def models(digits):
    """Three trained models of the digits."""
    training = Training(epochs=3, batch_size=64, schedule="one_cycle", crop_padding=0, flip=False)
    trained = []
    for seed in range(3):
        torch.manual_seed(seed)
        model = Normalised(resnet18(width=8, blocks=(1, 1)), [0.5], [0.5])
        trainer = Trainer(
            model, *digits["train"], settings=training, seed=seed, dtype=torch.float32
        )
        for _ in range(training.epochs):
            trainer.run_epoch()
        trained.append(model)
    return trained


@pytest.fixture
def sample(digits):
    return tuple(tensor[:60] for tensor in digits["test"])


@pytest.fixture(scope="session")
def once(tmp_path_factory, worker_id):
    """Builds a folder once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base if worker_id == "master" else base.parent

    def build(name, fill):
        with FileLock(base / f"{name}.lock"):
            if not (base / f"{name}.done").exists():
                fill(base / name)
                (base / f"{name}.done").touch()
        return base / name

    return build


@pytest.fixture
def finished(once, tmp_path):
    """A copy, with new file times, of a folder in which the tiny config has run."""
    original = once("tiny", lambda folder: Project(folder).run())
    return Project(shutil.copytree(original, tmp_path / "finished", copy_function=shutil.copy))


@pytest.fixture
def package(tmp_path):
    """A copy of pipeline_lib to edit."""
    return Package(tmp_path / "code")


@pytest.fixture
def fresh(tmp_path):
    return Project(tmp_path / "fresh")


@pytest.fixture
def simulated(fresh, tmp_path):
    """A project whose commands can import the simulated GPU."""
    if not (SHARED / "simulated-cuda").is_dir():
        pytest.skip("the simulated device is not beside this checkout")
    (folder := tmp_path / "device").mkdir()
    shutil.copy(SHARED / "simulated-cuda" / "simcuda.py", folder)
    source = SHARED / "simulated-cuda" / "stub.c"
    as_the_driver = "-Wl,-soname,libcuda.so.1"  # A backward pass opens that library by name.
    command = ["cc", "-shared", "-fPIC", as_the_driver, "-o", folder / "stub.so", source]
    subprocess.run(command, check=True)
    fresh.environment["PYTHONPATH"] = str(folder)
    return fresh


@pytest.fixture
def latex(tmp_path):
    """Compiles tables in a bare article with one-inch margins, and returns the log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def compile_tables(paths):
        body = "\\clearpage\n".join(path.read_text() for path in paths)
        start = r"\documentclass{article}\textwidth=6.5in\textheight=9in\begin{document}"
        (tmp_path / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout[-2000:]
        return done.stdout

    return compile_tables
