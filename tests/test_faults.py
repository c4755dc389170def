import contextlib
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import psutil
import pytest
from driver import BIN, NETWORK

from pipeline_lib.files import temporary_beside
from pipeline_lib.storage import load_weights


def wait_for(condition, process):
    deadline = time.monotonic() + 600
    while not condition():
        if process.poll() is not None:
            return False
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return True


def running_jobs(process):
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(process.pid).children(recursive=True)
        return [child for child in children if "pipeline_lib.engine.runner" in child.cmdline()]
    return []


def test_interruptions_leave_the_tables_of_an_undisturbed_run(fresh, finished):
    draw, total = random.Random(0), len(finished.artifacts())
    moments = sorted(draw.sample(range(total - 4), 4))
    blows = [
        lambda process: os.killpg(process.pid, signal.SIGINT),
        lambda process: process.kill(),  # Its jobs live on.
        lambda process: os.killpg(process.pid, signal.SIGKILL),
        lambda process: [job.kill() for job in running_jobs(process)],
    ]

    def interruptible():  # A shell makes its background jobs ignore Ctrl-C.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    while moments:
        with (fresh.folder / "output").open("w") as output:
            process = fresh.start(start_new_session=True, stdout=output, preexec_fn=interruptible)

        def due(process=process):
            return len(fresh.artifacts()) >= moments[0] and running_jobs(process)

        if wait_for(due, process):
            time.sleep(draw.uniform(0, 0.8))
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
                wait_for(lambda process=process: running_jobs(process), process)
                blows[len(moments) % 4](process)
        else:  # It ended before its moment came, so it must have ended well.
            assert process.returncode == 0, (fresh.folder / "output").read_text()
        if process.wait():
            moments.pop(0)
        else:
            assert fresh.tables() == finished.tables()
            shutil.rmtree(fresh.folder / "results")
    fresh.run()
    assert fresh.tables() == finished.tables()


def test_training_resumes_and_a_second_run_is_refused(fresh):
    fresh.configure(decomposition={"training": {"epochs": 25}})
    command = ("decomposition", "--until", "train", "--cores", "1")
    process = fresh.start(*command, start_new_session=True, stdout=subprocess.DEVNULL)
    assert wait_for(lambda: list(fresh.cache.glob("resume/*.safetensors")), process)
    os.killpg(process.pid, signal.SIGSTOP)
    assert "Another run is using this folder" in fresh.fail(*command)
    assert "Another run is using this folder" in fresh.fail("--delete-all-output")
    assert fresh.artifacts("prepare")
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    (saved,) = fresh.cache.glob("resume/*.safetensors")
    weights = f"results/cache/train/{saved.name.rpartition('-')[0]}.safetensors"
    fresh.run(weights)
    assert "Resuming after epoch" in fresh.output
    assert not saved.exists()
    resumed = load_weights(fresh.folder / weights)
    resumed = {name: tensor.clone() for name, tensor in resumed.items()}
    (fresh.folder / weights).unlink()
    fresh.run(weights)
    assert "Resuming" not in fresh.output
    assert all(t.equal(resumed[name]) for name, t in load_weights(fresh.folder / weights).items())


def test_a_damaged_artifact_is_named_and_rebuilt(finished):
    before, (rendered,) = finished.tables(), finished.artifacts("render_decomposition")
    table, (export,) = rendered / "tables" / "table1.csv", finished.artifacts("export")
    table.write_text(table.read_text()[:-20])
    export.write_bytes(export.read_bytes()[:-100])
    assert finished.run() == {"export": 1, "render_decomposition": 1}
    assert f"{rendered.name} is damaged" in finished.output
    assert f"{export.name} is damaged" in finished.output
    assert finished.tables() == before


def test_deleted_or_damaged_data_are_read_again_only_for_a_job_that_needs_them(finished):
    test, training = finished.artifacts("prepare")
    training.unlink()
    test.write_bytes(b"")
    assert not finished.run("-n")
    finished.configure(decomposition={"architectures": [NETWORK | {"models": 4}]})
    jobs = finished.run()
    assert (jobs["prepare"], jobs["train"], jobs["attack"]) == (2, 1, 0)
    assert not finished.pending()


def test_a_failed_write_is_named_and_leaves_no_artifact(finished):
    (export,) = finished.artifacts("export")
    limit = export.stat().st_size - 1
    export.unlink()
    job = f"results/cache/export/{export.name}"
    output = finished.fail(
        job, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit,) * 2)
    )
    assert f"Cannot write {job}" in output
    assert not list(export.parent.glob("*"))
    killed, anothers = (temporary_beside(export.with_name(n)) for n in (export.name, "other.h5"))
    killed.touch(), anothers.touch()
    assert finished.run(job) == {"export": 1}
    assert set(export.parent.glob("*")) == {export, anothers}


def test_a_diverged_model_is_named(fresh):
    fresh.configure(decomposition={"training": {"learning_rate": 1e30}})
    assert "It diverged in epoch 1" in (output := fresh.fail("decomposition", "--cores", "1"))
    assert "Cannot train resnet18 seed" in output


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"decomposition": {"atack": {}}}, "Did you mean decomposition.attack?"),
        (
            {"decomposition": {"attack": {"epsilon": -0.1}}},
            "attack.epsilon: Input should be greater",
        ),
        ({"decomposition": {"architectures": [NETWORK | {"models": 2}]}}, "its roles need 3"),
        ({"decomposition": {"data": "nowhere"}}, "'nowhere' does not exist"),
        ({"decomposition": {"attack": {"epsilon": "1e400"}}}, "a finite number"),
        ({"decomposition": {"architectures": [NETWORK | {"models": 100000}]}}, "equal to 1000"),
        ({"membership": {"budgets": [-1]}}, "membership.budgets"),
        ({"membership": {"members": 1000}}, "The splits need 5 x 1000 records"),
    ],
)
def test_bad_input_stops_before_any_training(fresh, change, message):
    fresh.configure(**change)
    output = fresh.fail()
    assert output.count(message) == 1
    assert ": Training" not in output


def test_braces_and_spaces_in_the_environments_path(finished, tmp_path):
    (link := tmp_path / "my {env} $x").symlink_to(BIN.parent)
    finished.snakemake = [link / "bin" / "python", "-m", "snakemake"]
    finished.may_be_warm = False
    finished.artifacts("export")[0].unlink()
    assert finished.run("--printshellcmds") == {"export": 1}
    assert "my {env} $x" in finished.output


def test_a_dry_run_needs_no_write_to_the_cache(finished):
    """Root can write anywhere, so the folders that a run writes to become plain files."""
    for name in ("specs", "publications", "locks", "logs"):
        shutil.rmtree(finished.cache / name)
        (finished.cache / name).touch()
    (finished.cache / "hashes.json").unlink(missing_ok=True)
    (finished.cache / "hashes.json").mkdir()
    before = sorted(finished.cache.rglob("*"))
    finished.configure(decomposition={"attack": {"epsilon": 0.1}})
    assert finished.run("-n")["attack"] == 2
    assert sorted(finished.cache.rglob("*")) == before
    assert "Error: " in finished.fail()
