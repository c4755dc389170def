"""Training tables."""

import numpy as np
import pandas as pd
import pytest

from pipeline_lib.data.records import read_records
from pipeline_lib.errors import PerturblabError

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.integers(2, size=(60, 4)), columns=list("abcd"))
TABLE.insert(0, "label", np.arange(60) % 12 - 1)
BARE = TABLE.set_axis(range(5), axis=1)


def as_write_table(path):
    path.write_text(TABLE.to_csv(sep=" ", quoting=2).removeprefix('"" '))


SAVED = {
    "index.csv": TABLE.to_csv,
    "index twice.csv": lambda path: TABLE.reset_index(names="Unnamed: 0").to_csv(path),
    "readr.csv": lambda path: TABLE.rename_axis("...1").to_csv(path),
    "write.table.txt": as_write_table,
    "label last.csv": lambda path: TABLE[[*"abcd", "label"]].to_csv(path, index=False),
    "no header.csv": lambda path: TABLE.to_csv(path, index=False, header=False),
    "savetxt.txt": lambda path: np.savetxt(path, TABLE),
    "default names.csv": lambda path: BARE.to_csv(path, index=False),
    "default names and index.csv": BARE.to_csv,
    "booleans.csv": lambda path: TABLE.astype(dict.fromkeys("abcd", bool)).to_csv(path),
    "packed.csv.gz": TABLE.to_csv,
    "packed.zip": TABLE.to_csv,
    "table.parquet": TABLE.to_parquet,
    "table.xlsx": lambda path: TABLE.to_excel(path, startrow=2),
    "one-hot.npz": lambda path: np.savez(path, x=TABLE[[*"abcd"]], y=pd.get_dummies(TABLE.label)),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_ordinary_form_reads_alike(tmp_path, name):
    SAVED[name](tmp_path / name)
    features, labels, _ = read_records(tmp_path / name)
    assert np.array_equal(features, TABLE[[*"abcd"]])
    assert np.array_equal(labels, TABLE.label + 1)


@pytest.mark.parametrize(
    ("table", "header", "message"),
    [
        (TABLE.assign(x=np.arange(60) + 1), True, "'x' numbers the rows"),
        (TABLE.assign(patient_id=np.arange(60) ** 2), True, "'patient_id' numbers the rows"),
        (TABLE[[*"abcd", "label"]], False, "first column or in the last"),
        (TABLE.reset_index(), False, "first column numbers the rows"),
        (TABLE.assign(label=["x.", *["x", "y"] * 29, "x"]), True, "Line 2: is the label 'x.'"),
        (TABLE.assign(label=RANDOM.random(60)), True, "measurements, not classes"),
        (TABLE.assign(label=["NA", *["x", "y"] * 29, "x"]), True, "Line 2 has no label"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, table, header, message):
    table.to_csv(tmp_path / "a.csv", index=False, header=header)
    with pytest.raises(PerturblabError, match=message):
        read_records(tmp_path / "a.csv")


def test_tables_of_records(tmp_path):
    table = pd.DataFrame(
        {"Who": list("abc"), "age": [20, 30, 60], "kind": ["y", "x", "y"], "flat": 1}
    )
    table.to_csv(path := tmp_path / "a.csv", sep=";")
    np.savez(tmp_path / "a.npz", features=table[["age", "flat"]], kind=table.kind.to_numpy(str))
    for features, labels, classes in (
        read_records(path, "Kind", ["who"]),
        read_records(tmp_path / "a.npz", "kind"),
    ):
        assert features.tolist() == [[0, 0], [0.25, 0], [1, 0]]
        assert labels.tolist() == [1, 0, 1]
        assert classes == ["x", "y"]
    with pytest.raises(PerturblabError, match=r"Line 2, column who.*ignore_columns"):
        read_records(path, "kind")
    np.savez(tmp_path / "a.npz", x=[[0.0], [np.nan]], y=[0, 1])
    with pytest.raises(PerturblabError, match="Row 1 has a feature that is not finite"):
        read_records(tmp_path / "a.npz")


def test_location30(shared):
    features, labels, _ = read_records(shared / "dataset_location.tgz")
    saved = np.load(shared / "location30-predictions.npz")
    assert features.shape == (5010, 446)
    assert np.array_equal(labels[saved["target_row"]], saved["target_label"])


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_a_wrong_label_column_is_answered_with_the_right_names(name, tmp_path):
    (TABLE.to_csv if name.endswith("csv") else TABLE.to_parquet)(path := tmp_path / name)
    with pytest.raises(PerturblabError, match=r"'outcome'.* first row has label, a, b, c, d\."):
        read_records(path, "outcome")


def test_an_error_does_not_show_a_record_in_place_of_the_names(tmp_path):
    (path := tmp_path / "table.csv").write_text("Smith,54,ill\nJones,31,well\n")
    with pytest.raises(PerturblabError, match="No header has") as error:
        read_records(path, "outcome")
    assert "smith" not in str(error.value).lower()
