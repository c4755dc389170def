"""Images whose classes are in a table, or are ImageNet's."""

import numpy as np
import pytest
from PIL import Image

from pipeline_lib.data.images import read_images
from pipeline_lib.data.specs import LabelFile, Reading, Sample
from pipeline_lib.errors import PerturblabError

ALL = Sample(split="test", trains=False)


def save(folder, names, side=4):
    for grey, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (side, side), grey).save(folder / name)


def read(folder, text, sample=ALL, target="", first=0, **reading):
    (path := folder / "labels.csv").write_text(text)
    labels = LabelFile(
        content="", path=str(path), image="Id", label="Class", target=target, first=first
    )
    return read_images(folder, sample, Reading(labels=labels, **reading))


@pytest.mark.parametrize(
    "text",
    [
        "id,class,to\n007,3,1\nb,1,2\n",
        "\ufeffId;Class;To;;\r\n007.png;3.0;1;;\r\nx\\b.png; 1 ;2;;\r\n\r\n",
        ",id,class,to\n0,./images/007.png,3,1\n1,x/b,1,2\n",
    ],
)
def test_rows_give_the_order_labels_and_targets(tmp_path, text):
    save(tmp_path, ["x/b.png", "007.png", "unlisted.png"])
    images = read(tmp_path, text, target="to", first=1)
    assert images.read(slice(None))[:, 0, 0, 0].tolist() == [1, 0]
    assert (images.labels.tolist(), images.targets.tolist()) == ([2, 0], [0, 1])


def test_only_the_rows_that_are_taken_need_their_images(tmp_path):
    save(tmp_path, ["b.png"])
    sample = ALL.model_copy(update={"start": 1, "count": 1})
    images = read(tmp_path, "id,class\na,dog\nb,cat\nc,ant\n", sample)
    assert (images.labels.tolist(), images.index.tolist()) == ([1], [1])
    assert images.classes == ["ant", "cat", "dog"]


@pytest.mark.parametrize(
    ("rows", "how", "message"),
    [
        ("a,1,2\nc,2,1", {}, "Line 3: the data have no image 'c'"),
        ("a,1,2\nb,2,1", {}, "Line 3: 'b' could be x/b.png or y/b.png"),
        ("a,1,2\na.png,2,1", {}, "Line 2 and Line 3 both name"),
        ("a,1,2\nx/b,,1", {}, "Line 3 has no class"),
        ("a,0,2", {"first": 1}, "a class 0, but `first` is 1"),
        ("a,1,1", {"target": "to"}, "Line 2: the target is the label"),
        ("a,1,2", {"target": "aim"}, "no column 'aim'"),
        ("a,1,2\nx/b,-1,1", {}, "Line 3: .* among numbers"),
        ("", {}, "no rows"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, rows, how, message):
    save(tmp_path, ["a.png", "x/b.png", "y/b.png"])
    with pytest.raises(PerturblabError, match=message):
        read(tmp_path, f"id,class,to\n{rows}\n", **how)


@pytest.mark.parametrize("names", [("n01440764", "n03888257"), ("0", "701")])
def test_some_of_imagenet_s_folders_keep_its_numbers(tmp_path, names):
    save(tmp_path, [f"val/{name}/1.png" for name in names], side=300)
    images = read_images(tmp_path, ALL, Reading(for_pretrained=True))
    assert (images.labels.tolist(), images.shape) == ([0, 701], (3, 224, 224))
    assert np.array_equal(read_images(tmp_path, ALL, Reading()).labels, [0, 1])
