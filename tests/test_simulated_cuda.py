"""The CUDA branches, on tensors that follow CUDA's rules but compute on the CPU."""

import pandas as pd
import pytest

NETWORKS = [
    {"name": "resnet18", "models": 4, "options": {"width": 8, "blocks": [1]}},
    {"name": "densenet121", "models": 4, "options": {"growth": 4, "blocks": [1, 1]}},
    {"name": "googlenet", "models": 2, "options": {"divisor": 8, "blocks": [1, 1, 1]}},
    {"name": "senet18", "checkpoints": ["senet/*"], "options": {"width": 8, "blocks": [1]}},
]
ON_THE_DEVICE = {"train", "import_checkpoint", "tune", "attack", "evaluate", "geometry"}


def check_api(found, dtype):
    for device in ("cpu", "cuda"):
        assert found[device]["devices"] == [device]
    assert found["cpu"]["fooling_ratio"] == found["cuda"]["fooling_ratio"] > 0.2
    assert dtype in found["dtypes"]
    assert found["mixed devices agree"]
    assert found["float32 modes"] == ["ieee"]
    assert found["the user's switches"] == [True, "high"]
    small, large = found["chunks on 8 and 80 GiB"]
    assert large == pytest.approx(10 * small, rel=0.01)


def test_every_job_and_the_api_with_bf16(simulated):
    senet = {"name": "senet18", "models": 3, "options": NETWORKS[3]["options"]}
    simulated.configure(studies=["decomposition"], decomposition={"architectures": [senet]})
    simulated.build("prepare", "train")
    (simulated.cache / "train").rename(simulated.folder / "senet")

    study = {
        "architectures": NETWORKS,
        "tables": ["table1", "table4_equation2", "transfer_attacks"],
        "test_images": 30,
        "tuning_images": 4,
        "training": {"epochs": 2, "schedule": "one_cycle"},
        "attack": {"iterations": 1},
        "roles": {"ensemble": 2, "sources": 1, "held_out": 1},
    }
    simulated.configure(studies=["decomposition"], decomposition=study)
    check_api(simulated.script("on_simulated_cuda.py", "8"), "torch.bfloat16")
    uses = {tuple(line.split()) for line in (simulated.folder / "uses").read_text().splitlines()}
    assert {step for step, used in uses if used == "True"} == ON_THE_DEVICE
    assert not {step for step, used in uses if used == "False"} & ON_THE_DEVICE
    table = pd.read_csv(simulated.folder / "results/tiny/tables/table1.csv")
    assert table.value[0] > 0.2


def test_a_card_with_only_fp16(simulated):
    simulated.configure(studies=["decomposition"])
    check_api(simulated.script("on_simulated_cuda.py", "7"), "torch.float16")


def test_the_transfer_study(simulated):
    simulated.configure(studies="decomposition")
    simulated.build("prepare", "train")
    paths = (simulated.cache / "train").rename(simulated.folder / "models").iterdir()
    entry = {"builder": "resnet18", "options": NETWORKS[0]["options"], "mean": 0.5, "std": 0.5}
    a, b, c = (entry | {"checkpoint": str(path)} for path in paths)
    methods = ["dim", "tim", "vmifgsm", "sia", "bsr", "cwa", "relay"]
    transfer = {
        "data": "digits",
        "images": 30,
        "targeted": True,
        "budgets": [],
        "direction": "fgsm",
    }
    transfer |= {"surrogates": a, "victims": b | {"size": 10}, "further_models": c}
    transfer["attacks"] = [{"method": method, "iterations": 2} for method in methods]
    transfer["universal"] = {"images": 16, "passes": 1}
    simulated.configure(studies="transfer", transfer=transfer)
    uses = simulated.script("jobs_on_simulated_cuda.py")
    assert uses == ["attack", "evaluate", "fit_universal", "import_checkpoint"]


def test_the_privacy_study_and_audit_model(simulated):
    model = {"builder": "resnet18", "options": {"width": 8, "blocks": [1]}}
    privacy = {"data": "digits", "members": 40, "model": model, "references": 4}
    # Not DP-SGD, whose tensors cannot be simulated ones.
    privacy |= {"training": {"epochs": 2}, "defences": ["none", "early_stopping"]}
    simulated.configure(studies="privacy", privacy=privacy)
    found = simulated.script("privacy_on_simulated_cuda.py")
    assert found == {"steps": ["query_images", "train_on_images"], "train was given": ["cuda"]}
