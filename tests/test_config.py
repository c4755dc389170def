"""Settings as people type them."""

import json

import pytest

from pipeline_lib.config import validate
from pipeline_lib.config.reading import read_layers
from pipeline_lib.errors import PerturblabError


@pytest.fixture(params=["file", "--config"])
def read(request, tmp_path, monkeypatch):
    """The config that one top-level key gives, from a file or from the command line."""
    monkeypatch.chdir(tmp_path)

    def from_text(key, value):
        if request.param == "--config":
            return validate(read_layers(entries=[f"{key}={value}"]))
        (tmp_path / "config.yaml").write_text(f"{key}: {value}\n")
        return validate(read_layers())

    return from_text


@pytest.mark.parametrize("name", ["1.10", "2027-01-02", "007", "no", "1e3", "12:30"])
def test_a_name_stays_as_it_was_typed(read, name):
    assert read("name", name).name == name


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ("{attack: {epsilon: 0.5/255}}", "attack.epsilon", 0.5 / 255),
        ("{attack: {epsilon: 8 / 255}}", "attack.epsilon", 8 / 255),
        ("{attack: {epsilon: '8/255'}}", "attack.epsilon", 8 / 255),
        ("{attack: {epsilon: 3e-2}}", "attack.epsilon", 0.03),
        ("{sweeps: {ratios: [2:1, 1:2, 1.5]}}", "sweeps.ratios", [2, 0.5, 1.5]),
        ("{image_size: 224}", "image_size", (224, 224)),
        ("{image_size: [32, 48]}", "image_size", (32, 48)),
        ("{classes: [no, yes]}", "classes", ["no", "yes"]),
        ("{classes: [01, 1.10, true]}", "classes", ["01", "1.10", "true"]),
        ("{training: {flip: no}}", "training.flip", False),
        ("{train_images: 10_000}", "train_images", 10000),
        ("{train_images: null}", "train_images", None),
        ("{tables: []}", "tables", None),
        ("{tables: table1}", "tables", ["table1"]),
        ("{attack: {options: }}", "attack.options", {}),
    ],
)
def test_ordinary_values(read, text, key, expected):
    value = read("decomposition", text).decomposition
    for part in key.split("."):
        value = getattr(value, part)
    assert value == expected


def test_options_are_what_they_look_like_unless_quoted(read):
    text = (
        "{a: false, b: 'false', c: '3', d: 3, e: 1e-3, f: 1/4, g: [True, '1/4', {h: 2.0}], "
        "i: null, j: off, k: 2:1, l: relu, m: 2027-01-02}"
    )
    options = read("decomposition", f"{{attack: {{options: {text}}}}}").decomposition.attack.options
    expected = {"a": False, "b": "false", "c": "3", "d": 3, "e": 0.001, "f": 0.25}
    expected |= {"g": [True, "1/4", {"h": 2.0}], "i": None, "j": False, "k": "2:1", "l": "relu"}
    assert json.dumps(options) == json.dumps(expected | {"m": "2027-01-02"})


def test_an_empty_section_changes_nothing(read, tmp_path):
    assert read("membership", "") == validate({})
    (tmp_path / "config.yaml").write_text("membership: {repeats: 3}")
    (tmp_path / "more.yaml").write_text("membership:\n  # repeats: 4\n")
    assert validate(read_layers([tmp_path / "more.yaml"])).membership.repeats == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{seed: 1, seed: 2}", "`seed` is given twice"),
        ("{attack: {epsilon: 1e400}}", "finite"),
        ("{attack: {epsilon: 1e999999999/2}}", "finite"),
        ("{attack: {epsilon: 8/0}}", "divides by zero"),
        ("{attack: {epsilon: }}", "valid number"),
        ("{attack: {options: {step: 1e400}}}", "finite"),
        ("{training: {epochs: true}}", "valid integer"),
        ("{architectures: [{name: resnet18, models: 100000}]}", "less than or equal to 1000"),
        ("{architectures: [{name: resnet18, models: 3, options: {width: true}}]}", "whole numbers"),
        ("{image_size: 1000000}", "less than or equal to 8192"),
        ("{seed: [1", "Cannot read .*line"),
    ],
)
def test_bad_values_get_a_message(read, text, message):
    with pytest.raises(PerturblabError, match=message):
        read("decomposition", text)


def test_a_block_given_twice_is_named_with_its_lines(tmp_path):
    (path := tmp_path / "a.yaml").write_text("membership:\n  seed: 1\nmembership:\n  repeats: 2\n")
    with pytest.raises(PerturblabError, match=r"a\.yaml: `membership` .* on lines 1 and 3"):
        read_layers([path], with_base=False)


def test_anchors_windows_files_and_json(tmp_path):
    text = (
        "membership:\r\n  defence: &a {epochs: 3, batch_size: 8}\r\n  target: {<<: *a, epochs: 4}"
    )
    (tmp_path / "a.yaml").write_text(text, encoding="utf-8-sig")
    (tmp_path / "b.json").write_text(json.dumps({"membership": {"seed": 5}}, indent="\t"))
    layers = read_layers([tmp_path / "a.yaml", tmp_path / "b.json"], with_base=False)
    study = validate(layers).membership
    assert (study.target.epochs, study.target.batch_size, study.seed) == (4, 8, 5)


def test_snakemake_reads_them_the_same_way(fresh):
    fresh.write({"mine.py": "def attack(problem, flag): pass", "more.yaml": "name: 1.10"})
    study = "decomposition={attack: {method: 'mine.py:attack', options: {flag: false}}}"
    fresh.run(
        "results/1.10/tables/table1.csv", "-n", "--configfile", "more.yaml", "--config", study
    )
    attack = {"method": "mine.py:attack", "options": {"flag": False}}
    fresh.configure(decomposition={"attack": attack})
    paths = [path for path, job in fresh.planned().items() if job["step"] == "attack"]
    fresh.configure()
    fresh.run("-n", "--config", study)
    assert len(paths) == 2
    assert all(path in fresh.output for path in paths)
