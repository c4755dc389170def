import shutil

from driver import NETWORK

PRUNE = ("cache", "--prune", "--keep", "config.yaml")


def test_pruning_deletes_what_other_configs_made_and_nothing_else(finished):
    (rendered,), weights = finished.artifacts("render_decomposition"), finished.artifacts("train")
    mine = [
        finished.cache / "train" / "notes.txt",
        finished.cache / "mine" / "best.pt",
        finished.cache / "logs" / "mine.log",
        weights[0].with_suffix(".backup.safetensors"),
        finished.cache / "attack" / f"mine-{'0' * 20}.h5",
        rendered / "tables" / "notes.txt",
    ]
    finished.write(dict.fromkeys(mine, "mine"))
    finished.configure(decomposition={"attack": {"epsilon": 0.1}})
    finished.build()
    assert "would delete" in finished.command("cache", "--keep", "config.yaml").stdout
    assert finished.command("cache", "--prune").returncode == 1
    assert len(finished.artifacts("attack")) == 5

    assert "Deleted" in finished.command(*PRUNE).stdout
    assert len(finished.artifacts("attack")) == 3
    assert [path.read_text() for path in mine] == ["mine"] * len(mine)
    assert [path for path in rendered.rglob("*") if path.is_file()] == mine[-1:]
    assert not list(finished.cache.glob("*/*eps0.2*"))
    assert not finished.pending()


def test_checkpoints_that_a_kept_config_names_stay(finished):
    weights = finished.artifacts("train")
    (finished.folder / "models").symlink_to(finished.cache / "train")
    network = {"name": "resnet18", "options": NETWORK["options"], "checkpoints": ["models/*"]}
    finished.configure(decomposition={"architectures": [network]})
    finished.build("import_checkpoint")
    assert finished.command(*PRUNE).returncode == 0
    assert finished.artifacts("train") == weights
    assert not finished.artifacts("attack")


def test_pruning_stops_before_it_empties_a_study(finished):
    before, study = finished.artifacts(), {"training": {"epochs": 4}}
    finished.configure(decomposition=study)
    assert "No result of the decomposition study would be left" in finished.command(*PRUNE).stderr
    assert finished.artifacts() == before
    finished.configure(studies=["membership"], decomposition=study)
    assert finished.command(*PRUNE).returncode == 0
    assert not finished.artifacts("train")


def test_pruning_stops_when_a_kept_config_matches_nothing(finished):
    before = finished.artifacts()
    finished.write({"typo.yaml": "{decomposition: {seed: 1}, membership: {target: {epochs: 9}}}"})
    done = finished.command("cache", "--prune", "--keep", "typo.yaml")
    assert done.returncode == 1
    assert "holds no result of typo.yaml" in done.stderr
    assert finished.artifacts() == before

    shutil.rmtree(finished.cache)
    assert "Deleted 0 files" in finished.command(*PRUNE).stdout
