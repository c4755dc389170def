import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pipeline_lib.reporting.glossary import Glossary
from pipeline_lib.storage import save_arrays
from pipeline_lib.studies.membership.steps.render import is_location_30

CIFAR_10 = "airplane automobile bird cat deer dog frog horse ship truck"


def test_a_term_is_explained_once_and_only_as_a_whole_word():
    glossary = Glossary({"nr": "first", "[pz]": "second"})
    assert glossary.new_in("unrelated maps") == []
    assert glossary.new_in("dx", "nr - dx") == ["first"]
    assert glossary.new_in("nr, with z = 1") == ["second"]


def test_other_data_get_no_published_figures_and_are_not_called_the_paper(finished):
    finished.configure(name="paper")
    finished.build()
    page = (finished.folder / "results/paper/report.html").read_text()
    assert "<h1>perturblab: decomposition and membership</h1>" in page
    assert "points from it" not in page
    assert "Parentheses" not in page
    assert "Attack: ifgsm. Epsilon: 0.2." in finished.tables("paper")["table1.md"]


def test_a_copy_of_cifar10_gets_them(fresh, digits):
    images, labels = digits["train"]
    for number in range(900):
        folder = fresh.folder / "copy" / CIFAR_10.title().split()[labels[number]]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = (255 * images[number, 0]).byte().numpy()
        Image.fromarray(pixels).resize((32, 32)).convert("RGB").save(folder / f"{number}.png")
    network = {"name": "resnet18", "models": 3, "options": {"width": 8, "blocks": [1, 1, 1]}}
    study = {"data": "copy", "architectures": [network], "training": {"schedule": "one_cycle"}}
    fresh.configure(studies=["decomposition"], decomposition=study)
    fresh.build()
    table = pd.read_csv(fresh.folder / "results/tiny/tables/table1.csv", index_col=[0, 1])
    assert table.published["noise", "held-out"] == 0.203
    assert "This is not a reproduction" in (fresh.folder / "results/tiny/report.html").read_text()


@pytest.mark.parametrize(("rows", "expected"), [(5010, True), (5000, False)])
def test_a_copy_of_location30_is_told_by_its_shape(tmp_path, rows, expected):
    arrays = {"features": np.zeros((rows, 446), np.float32), "label": np.arange(rows) % 30}
    save_arrays(tmp_path / "records.h5", arrays)
    assert is_location_30(tmp_path / "records.h5") == expected


def test_claims_stored_with_no_verdict_stay_beside_new_ones(finished):
    path = finished.folder / "results/tiny/run.json"
    record = json.loads(path.read_text())
    record["studies"]["membership"]["claims"] = 'claim,holds,evidence\nA,True,"x, y"\nB,False,z\n'
    path.write_text(json.dumps(record))
    finished.run("decomposition")
    claims = pd.read_csv(path.with_name("claims.csv"), index_col="claim")
    assert claims.loc[["A", "B"]].to_numpy().tolist() == [
        [True, "x, y", "holds"],
        [False, "z", "undecided"],
    ]
    assert claims.verdict.notna().all()
