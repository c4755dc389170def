import html
import shutil

import numpy as np
import yaml
from driver import NETWORK, ROOT, TINY
from sklearn.datasets import load_digits

OF_MEMBERSHIP = {"tabulate", "classify", "defend", "extract", "release", "smooth", "audit"}


def test_edits_that_change_nothing_compute_nothing(finished):
    before, config = finished.tables(), finished.folder / "config.yaml"
    assert not finished.run()
    assert "Everything is cached" in finished.output
    reordered = yaml.safe_dump(TINY, sort_keys=True).replace("epsilon: 0.2", "epsilon: 2e-1")
    config.write_text(reordered.replace("name: tiny", "name: other"))
    shutil.rmtree(finished.folder / ".snakemake")
    assert not finished.run("--config", "decomposition={attack: {epsilon: 1/5}}")
    assert finished.tables("other") == before


def test_a_new_epsilon_trains_nothing_and_going_back_computes_nothing(finished):
    before, notes = finished.tables(), finished.folder / "results/tiny/tables/notes.txt"
    finished.configure(decomposition={"attack": {"epsilon": 0.1}})
    jobs = finished.run()
    assert jobs == {
        "attack": 2,
        "evaluate": 1,
        "geometry": 1,
        "export": 1,
        "render_decomposition": 1,
    }
    assert finished.tables()["table1.csv"] != before["table1.csv"]

    finished.configure()
    notes.write_text("mine")
    assert not finished.run()
    assert finished.tables() == before | {"notes.txt": "mine"}

    shown = finished.command("cache", "--keep", "config.yaml").stdout
    assert "total" in shown
    assert len(finished.artifacts("attack")) == 4
    assert finished.command("cache", "--prune").returncode == 1
    assert finished.command("cache", "--prune", "--keep", "config.yaml").returncode == 0
    assert len(finished.artifacts("attack")) == 2
    assert not finished.run("-n")


def test_names_stay_text_from_the_config_to_the_report(finished):
    name = "=a<b> & $(c_%"
    network = NETWORK | {"name": name, "builder": "resnet18"}
    finished.configure(name=name, decomposition={"architectures": [network]})
    assert finished.run() == {"export": 1, "render_decomposition": 1}
    folder = finished.folder / "results" / name
    assert (folder / "perturbations" / f"{name}.h5").exists()
    assert f"'{name}," in finished.tables(name)["accuracy.csv"]
    page = (folder / "report.html").read_text()
    assert name not in page
    assert page.count(html.escape(name)) > 3


def test_a_forced_or_deleted_model_is_rebuilt_with_what_follows_from_it(finished):
    assert finished.run("-n", "--forcerun", "train")["attack"] == 2
    finished.artifacts("train")[0].unlink()
    jobs = finished.run("-n")
    assert (jobs["train"], jobs["attack"], jobs["render_decomposition"]) == (1, 1, 1)


def test_one_more_seed_trains_one_model(finished):
    finished.configure(decomposition={"architectures": [NETWORK | {"models": 4}]})
    jobs = finished.run("-n")
    assert (jobs["train"], jobs["attack"]) == (1, 0)
    assert not OF_MEMBERSHIP & set(jobs)


def test_one_more_repeat_fits_only_that_repeat(finished):
    finished.configure(membership={"repeats": 2})
    assert finished.run("-n") == {"classify": 1, "smooth": 3, "audit": 1, "render_membership": 1}


def test_results_never_mix_two_configs(finished):
    before = finished.tables()
    assert not finished.run("decomposition")
    assert finished.tables() == before
    finished.configure(membership={"repeats": 2})
    assert not finished.run("decomposition")
    assert {name.partition(".")[0] for name in finished.tables()} == {
        "accuracy",
        "table1",
        "claims",
    }
    assert "Monte Carlo" not in finished.tables()["claims.csv"]
    assert not (finished.folder / "results/tiny/memguard.h5").exists()


def test_code_is_rebuilt_by_what_it_does(finished, tmp_path):
    package = shutil.copytree(ROOT / "pipeline_lib", tmp_path / "code" / "pipeline_lib")
    finished.environment["PYTHONPATH"] = str(package.parent)

    def after(*edits):
        for name, old, new in edits:
            text = (package / name).read_text()
            assert old in text
            (package / name).write_text(text.replace(old, new))
        return finished.run("-n")

    assert not after(
        ("models/training.py", "Returns the mean loss.", "A new docstring."),
        ("models/resnet.py", "class BasicBlock", "# A new comment.\nclass BasicBlock"),
        ("models/senet.py", "reduction: int = 16", "reduction: int = 8"),
    )
    assert set(after(("reporting/decomposition/tables.py", "Clean accuracy", "Accuracy"))) == {
        "render_decomposition"
    }
    assert len(after(("reporting/style.py", "#0072B2", "#0072B3"))) == 2
    jobs = after(("decomposition/attacks.py", "step / problem.iterations", "step"))
    assert (jobs["train"], jobs["attack"]) == (0, 2)
    jobs = after(("models/layers.py", "AdaptiveAvgPool2d", "AdaptiveMaxPool2d"))
    assert jobs["train"] == 3
    assert not OF_MEMBERSHIP & set(jobs)


def test_data_are_known_by_their_content(fresh):
    images, labels = load_digits().images / 16, load_digits().target
    np.savez(fresh.folder / "a.npz", x=images, y=labels)
    fresh.configure(decomposition={"data": "a.npz"})
    assert fresh.run("decomposition", "--until", "prepare")["prepare"] == 2
    (fresh.folder / "a.npz").rename(fresh.folder / "b.npz")
    fresh.configure(decomposition={"data": "b.npz"})
    assert fresh.run("decomposition", "-n")["prepare"] == 0
    np.savez(fresh.folder / "b.npz", x=images[::-1], y=labels[::-1])
    assert fresh.run("decomposition", "-n")["prepare"] == 2
