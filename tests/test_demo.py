"""The demo, run in an empty folder from a built wheel."""

import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from driver import ROOT
from playwright.sync_api import sync_playwright

from pipeline_lib import api
from pipeline_lib.attacks.components import cosine
from pipeline_lib.models.resnet import resnet18
from pipeline_lib.storage import load_weights

SLIDES = """exp1_randomized exp1_deterministic exp2_randomized exp2_deterministic exp3_scales
exp4_variants exp4_scales exp5_randomized exp5_deterministic exp6_randomized exp6_deterministic
exp6_scales appendix_scales attack_readings"""
OTHERS = "table4_equation2 accuracy controls transfer_matrix transfer_attacks audit defences"
TABLES = [*(f"table{n}" for n in range(1, 9)), *SLIDES.split(), *OTHERS.split()]


def perturblab(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    command = [folder / "site/bin/perturblab", *arguments]
    return subprocess.run(
        command, cwd=folder / "empty", env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def installed(once):
    def fill(folder):
        install = ["install", "--quiet", "--no-deps", "--target", folder / "site", ROOT]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
        (folder / "empty").mkdir()
        assert (done := perturblab(folder, "run", "--preset", "demo")).returncode == 0, done.stderr
        assert len((done.stdout + done.stderr).splitlines()) <= 150

    return once("demo", fill)


@pytest.fixture(scope="module")
def results(installed):
    return installed / "empty/results/demo"


def test_init_writes_a_config_and_never_overwrites_one(installed):
    assert (installed / "site/pipeline_lib/bundled/workflow/Snakefile").exists()
    assert perturblab(installed, "init").returncode == 0
    assert (installed / "empty/config.yaml").read_text() == (ROOT / "config.yaml").read_text()
    assert "exists already" in perturblab(installed, "init").stderr
    assert perturblab(installed, "init", "--slurm").returncode == 0
    assert (installed / "empty/profiles/slurm/config.yaml").exists()


@pytest.mark.parametrize("id", TABLES)
def test_every_table_is_full(results, id):
    table = pd.read_csv(results / f"tables/{id}.csv")
    start = list(table).index("value")
    assert list(table)[start : start + 4] == ["value", "low", "high", "published"]
    assert not table.duplicated(list(table)[:start]).any()
    is_count = table.get("unit", pd.Series("", table.index)) == "count"
    measures = table.iloc[:, start - 1]
    is_signed, is_length = measures == "difference", measures.isin(["L1 distortion", "Brier score"])
    assert table.value[~(is_count | is_signed | is_length)].between(0, 1).all()
    assert table.published.isna().all(), "The digits are neither source's data."
    assert (table.value[is_count] >= 1).all()
    with_interval = table.dropna(subset="low") if id == "defences" else table
    assert with_interval.value.between(with_interval.low, with_interval.high).all()
    assert "unresolved" not in (results / f"tables/{id}.md").read_text()


def test_tables_say_what_the_files_hold(results):
    stored = api.load_perturbations(results / "perturbations/resnet18.h5")
    parts = stored.components
    assert set(parts) == {"dx", "nr", "noise", "source_nr", "data", "arch"}
    assert max(parts[name].abs().max() for name in ("dx", "nr", "data")) <= stored.epsilon + 1e-6
    assert cosine(parts["noise"], parts["nr"]).abs().max() < 1e-5
    assert cosine(parts["arch"], parts["data"]).abs().max() < 1e-5
    controls = pd.read_csv(results / "tables/controls.csv").set_index("control")
    assert not controls.value["epsilon 0"].any()
    table1 = pd.read_csv(results / "tables/table1.csv").set_index(["perturbation", "models"])
    assert table1.value["dx", "original"] > 3 * controls.value["random signs"].max()

    memguard = pd.read_csv(results / "tables/memguard.csv").pivot(index="budget", columns="measure")
    assert not memguard.value["changed labels"].any()
    assert (memguard.value["expected distortion"] <= memguard.index + 1e-6).all()
    with h5py.File(results / "memguard.h5") as file:
        assert np.array_equal(file["defended"][-1], file["plain"])
        assert not np.array_equal(file["defended"][0], file["plain"])
    claims = pd.read_csv(results / "claims.csv")
    assert list(claims) == ["claim", "holds", "evidence", "verdict"]
    assert {"holds", "undecided"} <= set(claims.verdict) <= {"holds", "undecided", "contradicted"}
    assert claims.holds.equals(claims.verdict == "holds")


def test_table1_can_be_recomputed_from_the_stored_weights(results):
    stored = api.load_perturbations(results / "perturbations/resnet18.h5")
    table = pd.read_csv(results / "tables/table1.csv").set_index(["perturbation", "models"])
    for seed, group in ((0, "original"), (3, "held-out")):
        (weights,) = (results.parent / "cache/train").glob(f"resnet18-seed{seed}-*")
        network = resnet18(10, 1, **stored.settings["architecture"]["options"]).eval()
        network.load_state_dict(load_weights(weights))
        for name in ("dx", "nr", "noise"):
            attacked = (stored.images + stored.components[name]).clamp(-1, 1)
            fooled = network(attacked).argmax(1) != network(stored.images).argmax(1)
            assert table.value[name, group] == pytest.approx(
                float(fooled.float().mean()), abs=0.0051
            )


def test_export_and_snakemakes_own_report(installed):
    file = "results/demo/perturbations/resnet18.h5"
    assert "Wrote 200 images" in perturblab(installed, "export", file, "--out", "png").stdout
    done = perturblab(installed, "run", "--preset", "demo", "--report", "report.html")
    assert done.returncode == 0, done.stderr
    assert "degrees apart" in (installed / "empty/report.html").read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_opens_offline(results):
    problems, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := (results / "report.html").as_uri())
        tables = page.eval_on_selector_all("section:has(td)", "all => all.map(s => s.id)")
        images = page.eval_on_selector_all("img", "all => all.map(i => i.naturalWidth)")
        assert page.locator(".box + figure").count() == 2
        assert page.locator("#table1 .claims li").count() == 3
        assert page.locator("#appendix_scales table").is_hidden()
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert set(tables) == {path.stem for path in results.glob("tables/*.csv")}
    assert len(images) == len(list(results.glob("figures/*.pdf"))) >= 10
    assert all(images)
    assert not problems
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_the_latex_tables_compile_and_fit_a_page(results, latex):
    log = latex(sorted(results.glob("tables/*.tex")))
    assert "Overfull" not in log
    assert "too large" not in log
