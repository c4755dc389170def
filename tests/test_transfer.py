"""The transfer study through the workflow."""

import os
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest
import torch
from driver import Project
from PIL import Image
from torch.nn import functional as F

from pipeline_lib import api
from pipeline_lib.config import validate
from pipeline_lib.errors import PerturblabError
from pipeline_lib.models.building import as_model, build_network
from pipeline_lib.models.pretrained import fetch
from pipeline_lib.models.specs import Blueprint, LibraryNetwork, Network
from pipeline_lib.studies.transfer.experiments import iterations_of, scaled
from pipeline_lib.studies.transfer.settings import Attack

PARTS = """
def mirror(images, state, share=0.5):
    return images.flip(3).where(state.uniform(1, 1, 1) < share, images)

def one_step(problem):
    return problem.ascend(problem.start, problem.gradient(problem.start), 1)
"""


def model(name, **more):
    options = {"width": 8, "blocks": [1, 1]}
    entry = {"builder": "resnet18", "options": options, "checkpoint": f"{name}.pt"}
    return entry | {"name": name, "mean": 0.5, "std": 0.5} | more


COMBINED = {"transforms": [{"use": "mine.py:mirror", "share": 0.1}], "filters": ["momentum"]}
STUDY = {
    "data": "images",
    "labels": {"file": "labels.csv", "first": 1},
    "images": 40,
    "surrogates": [model("a")],
    "victims": [model("b"), model("a again")],
    "further_models": [model("c")],
    "attacks": [
        {"method": "bsr", "iterations": 3, "options": {"copies": 4}},
        "mine.py:one_step",
        {"name": "mirrored", "method": "combined", "options": COMBINED, "budgets": []},
    ],
    "direction": "mifgsm",
    "budgets": [0.5],
    "universal": {"images": 60, "passes": 3},
    "epsilon": "40.5/255",
}


def configure(project, **changes):
    project.configure(studies="transfer", transfer=STUDY | changes)


def table(project, id):
    return pd.read_csv(project.folder / f"results/tiny/tables/{id}.csv", dtype={"budget": str})


@pytest.fixture
def study(once, tmp_path, models, digits):
    def run(folder):
        project, (images, labels) = Project(folder), digits["test"]
        (folder / "images").mkdir()
        for number, image in enumerate((255 * images[:100, 0]).round().byte().numpy()):
            Image.fromarray(image).save(folder / f"images/{number}.png")
        pd.DataFrame({"label": labels[:100] + 1}).to_csv(folder / "labels.csv", index_label="image")
        for name, each in zip("abc", models, strict=True):
            torch.save(each.network.state_dict(), folder / f"{name}.pt")
        halved = {name: w.half() for name, w in models[0].network.state_dict().items()}
        torch.save({"state_dict": halved}, folder / "a again.pt")
        project.write({"mine.py": PARTS})
        configure(project)
        project.run()

    project = Project(shutil.copytree(once("transfer", run), tmp_path / "study"))
    configure(project)
    return project


def test_the_table_is_what_the_victim_makes_of_the_saved_images(study, models):
    file = study.folder / "results/tiny/perturbations/transfer/attacks.h5"
    assert study.command("export", file, "--component", "bsr", "--out", "saved").returncode == 0
    stored = api.load_perturbations(file)
    names = (f"saved/{n}-{label}.png" for n, label in zip(stored.index, stored.labels, strict=True))
    saved = torch.tensor(np.stack([Image.open(study.folder / name) for name in names]))
    saved = saved.permute(0, 3, 1, 2) / 255
    assert (saved - stored.images).abs().max().item() == pytest.approx(40 / 255)
    right, wrong = (
        models[1].eval()(stored.images).argmax(1) == stored.labels,
        models[1](saved).argmax(1) != stored.labels,
    )

    found = table(study, "transfer").set_index(["attack", "victim", "measure"])
    assert found.value["bsr", "b", "success rate"] == pytest.approx(
        wrong[right].numpy().mean(), abs=1e-5
    )
    assert found.value["bsr", "b", "error rate"] == pytest.approx(wrong.numpy().mean(), abs=1e-5)
    assert (
        (found.low <= found.value) & (found.value <= found.high) & (found.low < found.high)
    ).all()
    costs = found.groupby("attack").first()
    assert costs.gradients.to_dict() == {"bsr": 12, "mine.py:one_step": 1, "mirrored": 10}
    assert (costs.seconds > 0).all()

    # The mean leaves out the victim that has the surrogate's weights.
    budgets = table(study, "transfer_budget").set_index(["attack", "budget", "measure"]).value
    assert budgets["mirrored", "1", "success rate"] == found.value["mirrored", "b", "success rate"]
    assert budgets["bsr", "0.5", "gradients"] == 6
    assert "no transfer: a again." in study.tables()["transfer.md"]


def test_parts_and_the_universal_perturbation(study, models):
    parts = table(study, "transfer_components").set_index(["attack", "victim", "part"])
    stored = api.load_perturbations(study.folder / "results/tiny/perturbations/transfer/attacks.h5")
    images, labels, whole = stored.images, stored.labels, stored.components["mirrored"]
    data = api.attack(models[2], images, labels, 40.5 / 255, method="mifgsm")
    cosines = F.cosine_similarity(whole.flatten(1), data.flatten(1))
    assert parts.cosine["mirrored", "b", "rest"] == pytest.approx(cosines.mean().item(), abs=0.01)
    along = data * ((whole * data).sum((1, 2, 3)) / data.square().sum((1, 2, 3))).view(-1, 1, 1, 1)
    for part, delta in {"along data": along, "rest": whole - along}.items():
        expected = api.score(models[1], images, delta, labels).success_rate.value
        assert parts.value["mirrored", "b", part] == pytest.approx(expected, abs=0.03)

    universal = stored.components["universal"]
    assert (universal == universal[0]).all()
    found = table(study, "transfer_universal").set_index(["attack", "victim", "part"]).value
    scrambled = universal[0].flatten()[torch.randperm(192)].view(3, 8, 8).expand_as(images)
    chance = api.score(models[0], images, scrambled, labels).success_rate.value
    assert found["universal", "a again", "whole"] > chance + 0.1


def test_adding_a_victim_or_an_attack_computes_only_that(study, models):
    assert not study.pending()
    shutil.copy(study.folder / "b.pt", study.folder / "d.pt")
    configure(study, victims=[*STUDY["victims"], model("d", size=10)])
    pending = [job for job in study.planned().values() if job["pending"]]
    assert {job["step"] for job in pending} == {
        "import_checkpoint",
        "compare_models",
        "evaluate",
        "render_transfer",
    }
    assert all(job["subject"].startswith("d ") for job in pending if job["step"] == "evaluate")

    configure(study, attacks=[*STUDY["attacks"], "tim"])
    assert study.pending() == {
        "attack": 2,
        "decompose": 1,
        "evaluate": 8,
        "export": 1,
        "render_transfer": 1,
    }
    configure(study)
    study.write({"mine.py": PARTS.replace("flip(3)", "flip(2)")})
    assert study.pending()["attack"] == 3


def test_targeted(study):
    configure(study, targeted=True, attacks=["mifgsm"], epsilon=0.4)
    study.run("results/tiny/tables/transfer.csv")
    found = table(study, "transfer").set_index(["victim", "measure"]).value["a again"]
    assert found["error rate"] >= found["target rate"] > 0.5
    assert found["success rate"] == pytest.approx(found["target rate"], abs=0.15)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": "labels.csv", "universal": None}, "is for 10 classes, but the labels need 11"),
        ({"further_models": [model("a again")]}, "a again is the same model as a"),
    ],
)
def test_what_would_mislead_is_refused(study, changes, message):
    configure(study, **changes)
    assert message in study.fail()


def test_the_decomposition_refuses_the_original_under_another_name(study):
    architecture = {"name": "resnet18", "options": model("a")["options"], "models": None}
    architecture["checkpoints"] = ["a.pt", "b.pt", "a again.pt"]
    for number, label in enumerate(pd.read_csv(study.folder / "labels.csv").label):
        (folder := study.folder / "classes" / str(label - 1)).mkdir(parents=True, exist_ok=True)
        shutil.copy(study.folder / f"images/{number}.png", folder)
    study.configure(decomposition={"data": "classes", "architectures": [architecture]})
    assert "a again.pt is the same model as a.pt" in study.fail("decomposition")


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"epsilon": 16}, "write 16/255"),
        ({"attacks": ["bsr", {"method": "bsr", "iterations": 5}]}, "two attacks are called bsr"),
        ({"attacks": ["bsx"]}, "the method must be"),
        (
            {"victims": [{"builder": "timm/resnet18", "checkpoint": "a.pt"}]},
            "needs `mean` and `std`",
        ),
        ({"victims": ["resnet18"]}, "needs a `checkpoint`"),
    ],
)
def test_bad_settings(section, message):
    with pytest.raises(PerturblabError, match=message):
        validate({"transfer": section})


@pytest.mark.parametrize(
    ("method", "iterations", "options"),
    [
        ("bsr", 10, {"copies": 6}),
        ("vmifgsm", 10, {"neighbours": 6}),
        ("dim", 3, {}),
        ("relay", 30, {}),
    ],
)
def test_a_budget_scales_the_samples_or_else_the_steps(method, iterations, options):
    attack = scaled(Attack(method=method), 0.3)
    assert (iterations_of(attack), attack.options) == (iterations, options)


def rebuilt(reference, found):
    builder = LibraryNetwork(reference=reference, library_version="")
    network = Network(builder=builder, options=found.options, size=found.shape[1:])
    blueprint = Blueprint(network=network, input_shape=found.shape, classes=found.classes)
    (built := build_network(blueprint)).load_state_dict(found.network.state_dict())
    return as_model(built, blueprint)


def test_a_transformers_model_sees_what_its_processor_would_give_it(tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "patch_size": 8}
    config = transformers.ViTConfig(
        image_size=16, intermediate_size=8, num_labels=3, initializer_range=0.5, **sizes
    )
    original = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(
        size={"height": 16, "width": 16}, image_mean=[0.2] * 3
    )
    for part in (original, processor):
        part.save_pretrained(tmp_path)
    found, pixels = fetch(f"hf/{tmp_path}"), torch.randint(256, (2, 3, 16, 16), dtype=torch.uint8)
    ours = api.Normalised(rebuilt("hf/x", found), found.mean, found.std)(pixels / 255)
    torch.testing.assert_close(ours, original(**processor(pixels, return_tensors="pt")).logits)


@pytest.mark.parametrize("name", ["squeezenet1_1", "googlenet.imagenet1k_v1"])
def test_a_torchvision_model_is_built_again_as_it_was(name, monkeypatch):
    from torchvision.models import WeightsEnum, get_model

    plain = {"init_weights": False} if "googlenet" in name else {}
    weights = get_model(name.partition(".")[0], **plain).state_dict()
    monkeypatch.setattr(WeightsEnum, "get_state_dict", lambda *_, **__: weights)
    found, x = fetch(f"torchvision/{name}"), torch.rand(1, 3, 224, 224)
    assert (found.shape, found.classes, found.mean[0]) == ((3, 224, 224), 1000, 0.485)
    torch.testing.assert_close(rebuilt(f"torchvision/{name}", found)(x), found.network.eval()(x))


def test_pretrained_models_on_the_nips_images(fresh, shared):
    with tarfile.open(shared / "nips2017-sample.tar") as archive:
        archive.extractall(fresh.folder, filter="data")
    hub = os.path.join(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "huggingface")  # noqa: PTH118
    fresh.environment.setdefault("HF_HOME", hub)
    labels = {"file": "nips2017/images.csv", "image": "ImageId", "label": "TrueLabel", "first": 1}
    section = {
        "data": "nips2017/images",
        "labels": labels,
        "images": 16,
        "surrogates": "timm/resnet18.a1_in1k",
        "victims": "timm/deit_tiny_patch16_224.fb_in1k",
        "attacks": ["ifgsm", {"method": "relay", "iterations": 10}],
        "budgets": [],
    }
    fresh.configure(studies="transfer", transfer=section | {"labels": labels | {"first": 0}})
    assert "if every label were one lower" in fresh.fail()
    assert not fresh.artifacts("attack")

    fresh.configure(studies="transfer", transfer=section)
    assert "fetch_model" not in fresh.run()
    found = table(fresh, "transfer").query("measure == 'success rate'").set_index("attack").value
    assert found["relay"] > found["ifgsm"] + 0.3
    assert "16 images of 224x224" in (fresh.folder / "results/tiny/report.html").read_text()
