"""What each target plans, and what it does to results/<name>/."""

import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

TABLE1 = "results/tiny/tables/table1.csv"


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def set_aside(project):
    (place,) = project.folder.glob("results/tiny.replaced/*")
    assert f"moved to results/tiny.replaced/{place.name}" in project.output
    return contents(place)


def test_a_study_that_is_not_asked_for_is_not_planned(fresh):
    fresh.configure(studies=["membership"], decomposition={"data": "nowhere"})
    assert "train" not in (jobs := fresh.run("-n"))
    assert jobs["render_membership"] == 1
    assert fresh.run("results/tiny/report.html", "-n") == jobs
    assert "'nowhere' does not exist" in fresh.fail("decomposition", "-n")
    fresh.configure(studies=["membership"], membership={"data": "nowhere"})
    assert fresh.run("decomposition", "-n")["train"] == 3


def test_a_table_takes_only_the_work_behind_it(fresh, finished):
    jobs = fresh.run(f"./{TABLE1}")
    assert set(jobs) == {
        "prepare",
        "train",
        "attack",
        "decompose",
        "evaluate",
        "render_decomposition",
    }
    assert jobs["evaluate"] == 2  # Clean, and under the perturbations.
    assert fresh.tables() == {k: v for k, v in finished.tables().items() if "table1." in k}
    assert set(fresh.run("results/tiny/tables/memguard.md", "-n")) == {
        "read_records",
        "train_classifier",
        "defend",
        "release",
        "render_membership",
    }
    assert fresh.run("results/tiny/tables/exp1_randomized.csv", "-n")["fit_attacks"] == 1

    # One that `tables` does not list, which joins the first.
    assert fresh.run("results/tiny/tables/table3.csv")["train"] == 0
    assert {"table1.csv", "table3.csv"} <= set(fresh.tables())


def test_a_table_follows_the_config_and_the_folder_never_mixes_two(finished):
    before = contents(folder := finished.folder / "results/tiny")
    finished.run(TABLE1)
    assert contents(folder) | {"run.json": b""} == before | {"run.json": b""}

    finished.configure(decomposition={"attack": {"epsilon": 0.1}})
    assert finished.run(TABLE1)["attack"] == 2
    after = contents(folder)
    assert after["tables/table1.csv"] != before["tables/table1.csv"]
    assert "tables/accuracy.csv" not in after
    assert after["tables/memguard.csv"] == before["tables/memguard.csv"]
    assert b"Noise decomposition" not in after["report.html"]
    assert not list(finished.folder.glob("results/*.replaced"))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("results/tiny/tables/tabel1.csv", "Did you mean table1?"),
        ("results/other/tables/table1.csv", "whose `name` is 'tiny'"),
        ("results/tiny/tables/table4.csv", "two architectures"),
        ("results/tiny/tables/audit_tpr_at_1pct_fpr.csv", "too few"),
    ],
)
def test_a_table_that_cannot_be_made(fresh, target, message):
    assert message in fresh.fail(target)


def test_one_study_leaves_the_others_results_though_the_cache_lacks_them(finished):
    before = contents(folder := finished.folder / "results/tiny")
    for step in ("render_membership", "release", "audit", "fit_attacks"):
        shutil.rmtree(finished.cache / step)
    assert not finished.run("decomposition")
    assert contents(folder) == before


def test_results_of_other_settings_go_and_are_kept_if_the_cache_lacks_them(finished):
    before = contents(folder := finished.folder / "results/tiny")
    finished.configure(membership={"repeats": 2})
    assert not finished.run("decomposition")
    assert {name.partition(".")[0] for name in finished.tables()} == {
        "accuracy",
        "table1",
        "table1_by_model",
        "claims",
    }
    assert "Monte Carlo" not in finished.tables()["claims.csv"]
    assert not list(finished.folder.glob("results/*.replaced"))
    finished.configure()
    assert not finished.run()
    assert contents(folder) == before

    for step in ("render_membership", "release"):
        shutil.rmtree(finished.cache / step)
    finished.configure(membership={"repeats": 2})
    finished.run("decomposition")
    assert len(kept := set_aside(finished)) > 60
    assert contents(folder) | kept == before


def test_edited_and_foreign_files_are_kept_aside(finished):
    folder, before = finished.folder / "results/tiny", finished.tables()
    (folder / "tables/table1.tex").write_text("my layout")
    (folder / "report.html").write_text("my page")
    finished.run()
    kept = set_aside(finished)
    assert (kept["tables/table1.tex"], kept["report.html"]) == (b"my layout", b"my page")
    assert len(kept) == 3
    assert finished.tables() == before


def test_results_that_list_no_origins_are_kept_aside(finished):
    """As version 0.1.0 wrote them."""
    manifest = json.loads((path := finished.folder / "results/tiny/run.json").read_text())
    studies = {name: {"study": study["study"]} for name, study in manifest["studies"].items()}
    path.write_text(
        json.dumps({"format_version": 1, "studies": studies, "files": manifest["files"]})
    )
    before = contents(path.parent)
    finished.run("decomposition")
    assert "memguard.h5" in (kept := set_aside(finished))
    assert contents(path.parent) | kept == before


def test_latin_1_names_reach_the_report(fresh):
    digits, root = load_digits(), fresh.folder / os.fsdecode(b"donn\xe9es")
    for number in np.flatnonzero(digits.target < 2):
        folder = root / os.fsdecode(b"caf\xe9 %d" % digits.target[number])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray((digits.images[number] * 15).astype(np.uint8)).save(
            folder / f"{number}.png"
        )
    (fresh.folder / "link").symlink_to(root)
    fresh.configure(studies=["decomposition"], decomposition={"data": "link"})
    fresh.build()
    assert r"Data: donn\xe9es" in (fresh.folder / "results/tiny/report.html").read_text()
