"""Images go through every step in blocks, whose size must change no result."""

import h5py
import numpy as np
from driver import NETWORK, Project

STUDY = {
    "architectures": [NETWORK | {"models": 4}],
    "tables": ["table1", "controls", "scores", "transfer_attacks"],
    "tuning_images": 20,
    "roles": {"ensemble": 2},
    "attack": {"method": "pgd", "norm": "l2", "epsilon": 1, "iterations": 1},
}


def arrays(path):
    with h5py.File(path) as file:
        return {name: file[name][()] for name in file}


def test_small_blocks_give_the_same_files(fresh, package, tmp_path):
    small = Project(tmp_path / "small")
    package.edit("storage.py", "= 2**23, 2**20", "= 17 * 64, 1000")
    small.use(package)
    for project in (fresh, small):
        project.configure(
            studies=["decomposition"], compute={"precision": "float32"}, decomposition=STUDY
        )
        project.build()
        file = "results/tiny/perturbations/resnet18.h5"
        assert "Wrote 50 images" in project.command("export", file, "--out", "png").stdout
    assert small.tables() == fresh.tables()
    for step in ("prepare", "geometry", "export"):
        for pair in zip(fresh.artifacts(step), small.artifacts(step), strict=True):
            expected, found = map(arrays, pair)
            assert list(found) == list(expected)
            for name, values in expected.items():
                np.testing.assert_allclose(found[name], values, atol=1e-4, err_msg=name)
    saved = [{p.name: p.read_bytes() for p in each.folder.glob("png/*")} for each in (fresh, small)]
    assert saved[0] == saved[1]
