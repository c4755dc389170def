import io
import os
import pickle
import shutil
import tarfile
import time
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from PIL import Image

from pipeline_lib.data import images as reader
from pipeline_lib.data.content import images_hash
from pipeline_lib.data.specs import Reading, Sample
from pipeline_lib.engine import hashes
from pipeline_lib.errors import PerturblabError

TEST, TRAIN = Sample(split="test"), Sample(split="train")
RANDOM = np.random.default_rng(0)


def read_images(path, sample, **reading):
    images = reader.read_images(path, sample, Reading(**reading))
    return SimpleNamespace(pixels=images.read(slice(None)), **vars(images))


def content(path):
    return images_hash(path, hashes.Hashes(), classes_are_given=False)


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
    images = read_images(folder, Sample(split="test", count=4))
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


def same(a, b):
    return np.array_equal(a.pixels, b.pixels) and np.array_equal(a.labels, b.labels)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("Train Data", "Validation Data"),
        ("trainSet", "testSet"),
        ("trainset", "valset"),
        ("train2017/images", "val2017/images"),
    ],
)
def test_splits_by_other_names(folder, train, test):
    clean, other = [read_images(folder, sample) for sample in (TRAIN, TEST)], folder.parent / "b"
    save(folder / "train" / "élan" / "9.png", np.zeros((6, 4, 3), np.uint8))
    shutil.copytree(folder / "train", other / train)
    shutil.copytree(folder / "test", other / test)
    assert same(read_images(other, TEST), clean[1])
    assert read_images(other, TRAIN).found.tolist() == [5, 6]
    assert read_images(other, TRAIN).classes == clean[0].classes


def test_folders_that_could_be_splits_or_classes_get_a_message(folder):
    (folder / "train").rename(folder / "lern")
    (folder / "test").rename(folder / "probe")
    with pytest.raises(PerturblabError, match="If they are splits"):
        read_images(folder, TEST)
    assert read_images(folder, TEST, classes=["probe", "lern"]).found.tolist() == [10, 10]
    (folder / "lern" / "big cat").rename(folder / "lern" / "train")
    (folder / "lern" / "élan").rename(folder / "lern" / "test")
    with pytest.raises(PerturblabError, match="hold no class folders"):
        read_images(folder / "lern", TEST)


def test_a_class_may_be_called_train(folder):
    (folder / "test" / "élan").rename(folder / "test" / "train")
    assert read_images(folder / "test", TEST).classes == ["big cat", "train"]


@pytest.mark.parametrize(("suffix", "kind"), [("jfif", "JPEG"), ("avif", "AVIF"), ("TGA", "TGA")])
def test_a_class_in_another_format_is_read(folder, suffix, kind):
    for split in ("train", "test"):
        save(folder / split / "dog" / f"a.{suffix}", np.full((6, 4, 3), 50, np.uint8), format=kind)
    images = read_images(folder, TEST)
    assert images.classes == ["big cat", "dog", "élan"]
    assert images.pixels[1].mean() == pytest.approx(50, abs=2)


@pytest.mark.parametrize(("name", "message"), [("a", "has the suffix"), ("a.heic", "cannot read")])
def test_a_class_that_cannot_be_read_is_named(folder, name, message):
    save(path := folder / "test" / "dog" / name, np.zeros((6, 4, 3), np.uint8), format="PNG")
    if name.endswith("heic"):
        path.write_bytes(b"\0\0\0\x18ftypheic")
    with pytest.raises(PerturblabError, match=f"dog/{name}.*{message}"):
        read_images(folder / "test", Sample(split="test", trains=False))


def test_a_latin_1_name_keeps_its_place_and_becomes_text(folder):
    clean = read_images(folder, TEST)
    for split in ("train", "test"):
        (folder / split / "élan").rename(folder / split / os.fsdecode("élan".encode("latin-1")))
    images = read_images(folder, TEST)
    assert same(images, clean)
    assert images.classes == ["big cat", r"\xe9lan"]


@pytest.mark.parametrize("packed", [False, True])
def test_links_that_lead_nowhere_or_in_circles(folder, packed):
    def source():
        return Path(shutil.make_archive(folder.parent / "a", "tar", folder)) if packed else folder

    clean = read_images(folder, TEST)
    (folder / "test" / "latest.txt").symlink_to("gone")
    (folder / "test" / "élan" / "up").symlink_to("..")
    (folder / "test" / "élan" / "self").symlink_to("self")
    assert same(read_images(source(), TEST), clean)
    (folder / "test" / "eel").symlink_to("gone")
    with pytest.raises(PerturblabError, match="test/eel could be a class"):
        read_images(source(), TEST)
    (folder / "test" / "eel").unlink()
    (folder / "test" / "big cat" / "00.png").symlink_to("gone.png")
    with pytest.raises(PerturblabError, match=r"big cat/00\.png"):
        content(source())
        read_images(source(), TEST)


def test_only_files_that_are_read_count_as_content(folder):
    before, pixels = content(folder), np.zeros((6, 4, 3), np.uint8)
    for name in ("Thumbs.db", "test/élan/Thumbs.db", "test/élan/notes.txt", "train/.DS_Store"):
        (folder / name).write_text("clutter")
    for name in ("preview.png", "test/sheet.png", "val/élan/0.png", "test/élan/._0.png"):
        save(folder / name, pixels)
    moved = folder.rename(folder.with_name("moved"))
    assert content(moved) == before
    seen = {before}
    for change in (
        lambda: save(moved / "test/élan/0.png", pixels),
        lambda: save(moved / "train/élan/new.png", pixels),
        lambda: (moved / "train/élan/new.png").rename(moved / "train/big cat/new.png"),
    ):
        change()
        assert content(moved) not in seen
        seen.add(content(moved))


def test_unchanged_files_are_not_read_again(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setattr(hashes, "SETTLED_NANOSECONDS", 0)
    before = images_hash(folder, index := hashes.Hashes(), classes_are_given=False)
    index.save()
    read, sha256 = [], hashes.sha256
    monkeypatch.setattr(hashes, "sha256", lambda path: read.append(path) or sha256(path))
    assert (content(folder), read) == (before, [])

    # An edit that keeps the size and the modification time.
    stat = (path := folder / "test" / "élan" / "0.png").stat()
    time.sleep(0.02)
    path.write_bytes(path.read_bytes()[::-1])
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert content(folder) != before
    assert {Path(name).parent for name in read} == {path.parent}


@pytest.mark.parametrize("whole", [False, True])
def test_oversized_data_are_refused_unread(folder, monkeypatch, whole):
    path = folder.parent / "a.tar" if whole else folder / "train" / "élan" / "huge.png"
    with path.open("wb") as file:
        file.truncate(9 * 2**30)
    monkeypatch.setattr(hashes, "sha256", lambda _: pytest.fail("A file was read."))
    with pytest.raises(PerturblabError, match="limit of 8 GiB"):
        content(path if whole else folder)


@pytest.mark.parametrize("link", ["external", "chain", "virtual", "raw"])
def test_hdf5_data_behind_a_link_count_as_content(tmp_path, link):
    def store(value):
        pixels = np.full((2, 4, 4), value, np.uint8)
        pixels.tofile(tmp_path / "raw")
        with h5py.File(tmp_path / "far.h5", "w") as file:
            file["x"] = pixels

    store(7)
    with h5py.File(tmp_path / "between.h5", "w") as file:
        file["x"] = h5py.ExternalLink("far.h5", "x")
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["y_test"] = [0, 1]
        if link == "virtual":
            layout = h5py.VirtualLayout((2, 4, 4), np.uint8)
            layout[:] = h5py.VirtualSource("far.h5", "x", (2, 4, 4))
            file.create_virtual_dataset("x_test", layout)
        elif link == "raw":
            file.create_dataset("x_test", (2, 4, 4), np.uint8, external=str(tmp_path / "raw"))
        else:
            file["x_test"] = h5py.ExternalLink("between.h5" if link == "chain" else "far.h5", "x")
    before = content(path)
    store(9)
    assert read_images(path, TEST).pixels.min() == 9
    assert content(path) != before
    store(7)
    assert content(path) == before


def test_unsplit_data_never_test_on_training_images(folder):
    test, train = (read_images(folder / "test", sample).index for sample in (TEST, TRAIN))
    assert (len(test), len(train), len({*test, *train})) == (2, 8, 10)
    assert len(read_images(folder / "test", Sample(split="test", trains=False)).index) == 10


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
    monkeypatch.setattr("pipeline_lib.data.folders.MAX_BYTES", 100)
    with pytest.raises(PerturblabError, match=r"10 images of shape .* limit"):
        read_images(folder, TEST)
    monkeypatch.setattr("pipeline_lib.files.MAX_BYTES", 100)
    for kind in ("tar", "zip"):
        with pytest.raises(PerturblabError, match=f"b.{kind} takes more than the limit"):
            read_images(Path(shutil.make_archive(folder.parent / "b", kind, folder)), TEST)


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


@pytest.mark.parametrize("held_bytes", [0, reader.HELD_BYTES])
def test_arrays_in_either_layout_and_format(tmp_path, monkeypatch, held_bytes):
    monkeypatch.setattr(reader, "HELD_BYTES", held_bytes)
    pixels, labels = RANDOM.integers(256, size=(6, 2, 7, 5), dtype=np.uint8), np.arange(6) % 3
    np.savez(tmp_path / "a.npz", x_test=pixels.transpose(0, 2, 3, 1), y_test=np.eye(3)[labels])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["X_test"], file["y_test"] = pixels, labels[:, None]
    for name in ("a.npz", "a.h5"):
        images = read_images(tmp_path / name, TEST)
        assert np.array_equal(images.pixels, pixels)
        assert np.array_equal(images.labels, labels)
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["x_test"], file["y_test"] = pixels, [1, 1, 1, 0, 0, 0]
    assert np.array_equal(read_images(tmp_path / "b.h5", TEST).pixels, pixels[[3, 0, 4, 1, 5, 2]])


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
    images = read_images(shared / "cifar10-jpeg.tar.xz", Sample(split="test", count=2000))
    assert images.pixels.shape == (2000, 3, 32, 32)
    assert np.bincount(images.labels).tolist() == [200] * 10
