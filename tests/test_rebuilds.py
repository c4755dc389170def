import html
import shutil

import numpy as np
import yaml
from driver import NETWORK, TINY
from sklearn.datasets import load_digits

OF_MEMBERSHIP = {"train_classifier", "defend", "extract", "release", "fit_attacks", "audit"}
FROM_THE_ATTACKS = {
    "attack": 2,
    "decompose": 1,
    "evaluate": 1,
    "geometry": 1,
    "export": 1,
    "render_decomposition": 1,
}
UNSEEDED = """
import torch
from pipeline_lib.models.resnet import resnet18

def build(num_classes, in_channels):
    torch.seed()
    return resnet18(num_classes, in_channels, width=8, blocks=[1])
"""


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
    assert jobs == FROM_THE_ATTACKS
    assert finished.tables()["table1.csv"] != before["table1.csv"]

    finished.configure()
    notes.write_text("mine")
    assert not finished.run()
    assert finished.tables() == before | {"notes.txt": "mine"}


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
    assert finished.run("-n") == {
        "train_classifier": 1,
        "fit_attacks": 9,
        "audit": 1,
        "render_membership": 1,
    }


def test_what_was_made_from_a_replaced_model_is_rebuilt_under_any_config(finished):
    finished.write({"lucky.py": UNSEEDED})
    network = {"name": "lucky", "builder": "lucky.py:build", "models": 3}

    def configure(epsilon):
        attack = {"epsilon": epsilon}
        finished.configure(
            studies=["decomposition"], decomposition={"architectures": [network], "attack": attack}
        )

    configure(0.2)
    finished.build()
    configure(0.1)
    assert finished.run("--forcerun", "train", "--until", "train") == {"train": 3}
    configure(0.2)
    stale = {path: path.read_bytes() for path in finished.artifacts("attack")}
    assert finished.run("-n") == FROM_THE_ATTACKS | {"evaluate": 2}
    assert finished.run() == FROM_THE_ATTACKS | {"evaluate": 2}
    assert sum(path.read_bytes() != content for path, content in stale.items()) == 2
    assert not finished.pending()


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
