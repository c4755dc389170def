import io
import pickle
import shutil
import tarfile
import unicodedata

import h5py
import numpy as np
import pytest
from PIL import Image

from pipeline_lib.data.images import read_images
from pipeline_lib.data.sampling import Sample
from pipeline_lib.errors import PerturblabError

TEST, TRAIN = Sample("test"), Sample("train")
RANDOM = np.random.default_rng(0)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)


@pytest.fixture
def folder(tmp_path):
    for split in ("train", "test"):
        for label, name in enumerate(["big cat", "élan"]):
            for n in range(5):
                grey = np.full((6, 4, 3), 100 * label + n, np.uint8)
                save(tmp_path / "data" / split / name / f"{n}.png", grey)
    return tmp_path / "data"


def test_classes_are_interleaved(folder):
    images = read_images(folder, Sample("test", count=4))
    assert images.classes == ["big cat", "élan"]
    assert images.labels.tolist() == [0, 1, 0, 1]
    assert images.pixels[:, 0, 0, 0].tolist() == [0, 100, 1, 101]
    assert images.pixels.shape == (4, 3, 6, 4)
    assert read_images(folder, TEST, classes=["élan", "big cat"]).pixels[0, 0, 0, 0] == 100


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_real_folder_reads_like_a_clean_one(folder, packing):
    clean, cats = read_images(folder, TEST), folder / "test" / "big cat"
    (cats / "0.png").rename(cats / "0.PNG")
    save(cats / "1.png", np.full((6, 4), 1, np.uint8))
    save(cats / "2.png", np.full((6, 4, 4), (2, 2, 2, 255), np.uint8))
    save(cats / "3.png", np.full((6, 4), 3 * 257, np.uint16))
    exif = Image.Exif()
    exif[0x0112] = 6
    save(cats / "4.png", np.full((4, 6, 3), 4, np.uint8), exif=exif)
    for stray in (cats / ".DS_Store", cats / "._0.png", cats / "Thumbs.db", folder / "README.txt"):
        stray.write_bytes(b"stray")
    save(folder / "preview.png", np.zeros((9, 9), np.uint8))
    save(cats / ".ipynb_checkpoints" / "0.png", np.zeros((9, 9), np.uint8))
    (folder / "test" / "élan").rename(folder / "test" / unicodedata.normalize("NFD", "élan"))
    (folder / "test").rename(folder / "Val")
    if packing:
        folder = folder.parent / shutil.make_archive(
            folder.parent / "a", packing, folder.parent, "data"
        )
    messy = read_images(folder, TEST)
    assert messy.classes == clean.classes
    assert np.array_equal(messy.pixels, clean.pixels)
    assert np.array_equal(messy.labels, clean.labels)


def test_unsplit_data_never_test_on_training_images(folder):
    test, train = (read_images(folder / "test", sample).index for sample in (TEST, TRAIN))
    assert (len(test), len(train), len({*test, *train})) == (2, 8, 10)
    assert len(read_images(folder / "test", Sample("test", trains=False)).index) == 10


def test_faults_in_a_folder_are_named(folder):
    odd = folder / "test" / "élan" / "2.png"
    save(odd, np.zeros((8, 8, 3), np.uint8))
    with pytest.raises(PerturblabError, match=r"élan/2.png is \(8, 8\).*image_size"):
        read_images(folder, TEST)
    assert read_images(folder, TEST, size=(3, 5), channels=1).pixels.shape == (10, 1, 3, 5)
    odd.write_bytes(odd.read_bytes()[:45])
    with pytest.raises(PerturblabError, match=r"élan/2\.png is corrupt"):
        read_images(folder, TEST)
    odd.parent.rename(odd.parent.with_name("elk"))
    with pytest.raises(PerturblabError, match="'elk' has test images but no training"):
        read_images(folder, TEST)


def test_a_cut_archive_and_an_oversized_one_are_refused(folder, monkeypatch):
    archive = folder.parent / shutil.make_archive(folder.parent / "a", "xztar", folder)
    archive.write_bytes(archive.read_bytes()[:-200])
    with pytest.raises(PerturblabError, match="not a whole"):
        read_images(archive, TEST)
    monkeypatch.setattr("pipeline_lib.data.archives.MAX_BYTES", 100)
    with pytest.raises(PerturblabError, match="limit"):
        read_images(folder, TEST)


class Python2Pickler(pickle._Pickler):
    """Writes text and bytes as the official archives have them: as Python 2 strings."""

    def save_string(self, value):
        raw = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + len(raw).to_bytes(4, "little") + raw)
        self.memoize(value)

    dispatch = pickle._Pickler.dispatch | {str: save_string, bytes: save_string}


@pytest.mark.parametrize("hundred", [False, True])
def test_official_cifar_archives(tmp_path, hundred):
    pixels = RANDOM.integers(256, size=(1100, 3072), dtype=np.uint8)
    labels, prefix = RANDOM.integers(10, size=1100).tolist(), "fine_" * hundred
    batch = {
        "batch_label": "x",
        f"{prefix}labels": labels,
        "coarse_labels": [0] * 1100,
        "data": pixels,
    }
    names = {"num_vis": 3072, f"{prefix}label_names": list("abcdefghij"), "other": ["z"]}
    files = (
        {"meta": names, "test": batch} if hundred else {"batches.meta": names, "test_batch": batch}
    )
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz", compresslevel=0) as tar:
        for name, content in files.items():
            Python2Pickler(buffer := io.BytesIO(), 2).dump(content)
            info = tarfile.TarInfo(f"cifar/{name}")
            info.size = buffer.tell()
            tar.addfile(info, io.BytesIO(buffer.getvalue()))
    images = read_images(tmp_path / "cifar.tar.gz", TEST)
    assert np.array_equal(images.pixels.reshape(1100, -1), pixels)
    assert (images.labels.tolist(), images.classes) == (labels, list("abcdefghij"))
    with pytest.raises(PerturblabError, match="missing or corrupt"):
        read_images(tmp_path / "cifar.tar.gz", TRAIN)


def test_arrays_in_either_layout_and_format(tmp_path):
    pixels, labels = RANDOM.integers(256, size=(6, 2, 7, 5), dtype=np.uint8), np.arange(6) % 3
    np.savez(tmp_path / "a.npz", x_test=pixels.transpose(0, 2, 3, 1), y_test=np.eye(3)[labels])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["X_test"], file["y_test"] = pixels, labels[:, None]
    for name in ("a.npz", "a.h5"):
        images = read_images(tmp_path / name, TEST)
        assert np.array_equal(images.pixels, pixels)
        assert np.array_equal(images.labels, labels)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.full((2, 8, 8), 200.0), [0, 1], "out of range"),
        (np.full((2, 8, 8), np.nan), [0, 1], "out of range"),
        (np.zeros((2, 3, 8, 3)), [0, 1], "channel axis"),
        (np.zeros((2, 8, 8)), [0, -1], "whole number"),
        (np.zeros((2, 8, 8)), np.array([{}, {}]), "Cannot read"),
    ],
)
def test_bad_arrays(tmp_path, x, y, message):
    np.savez(tmp_path / "a.npz", x_test=x, y_test=y)
    with pytest.raises(PerturblabError, match=message):
        read_images(tmp_path / "a.npz", TEST)


def test_the_jpeg_copy_of_cifar(shared):
    images = read_images(shared / "cifar10-jpeg.tar.xz", Sample("test", count=2000))
    assert images.pixels.shape == (2000, 3, 32, 32)
    assert np.bincount(images.labels).tolist() == [200] * 10
