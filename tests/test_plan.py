import subprocess
import sys

import pytest
import yaml
from driver import NETWORK, ROOT, TINY

from pipeline_lib.cache.artifact import closure
from pipeline_lib.cli import PRESETS, snakemake_arguments
from pipeline_lib.config import Config, validate
from pipeline_lib.decomposition.plan import Experiments
from pipeline_lib.decomposition.planner import Planner
from pipeline_lib.errors import PerturblabError
from pipeline_lib.plan import Plan


def preset(name):
    return validate(yaml.safe_load(PRESETS[name].read_text()))


def test_config_yaml_holds_the_defaults():
    assert preset("paper") == Config()


@pytest.mark.parametrize("name", PRESETS)
def test_held_out_models_and_scored_images_never_steer_an_attack(name):
    config = preset(name)
    experiments = Experiments(Planner(config.decomposition, config.compute))
    artifacts = closure([*experiments.results().values(), *experiments.exports().values()]).values()
    attacks = [a for a in artifacts if a.step.name in ("attack", "tune")]
    scored_as_held_out = {
        a.inputs[f"model/{n}"].stem
        for a in artifacts
        for n, group in enumerate(a.settings.get("groups", []))
        if group.startswith("held_out")
    }
    assert len(attacks) > 15
    assert scored_as_held_out
    assert not scored_as_held_out & set(closure(attacks))
    samples = [a.inputs["images"].settings["sample"] for a in attacks if a.step.name == "tune"]
    assert {sample["start"] for sample in samples} == {config.decomposition.test_images}


def test_tables_share_their_artifacts():
    results = Experiments(Planner(Config().decomposition, Config().compute)).results()
    same = ["split 0", "epsilon 0.03", "iterations 10", "models 10", "turn 0 0"]
    assert len({results[name].stem for name in same}) == 1
    assert results["models 3"].inputs["delta/dx"].stem == results["split 0"].inputs["delta/dx"].stem


def test_planning_imports_no_torch():
    code = (
        "import sys, pipeline_lib.launch as m; m.Plan(m.validate({})); "
        "sys.exit('torch' in sys.modules or 'pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attack": {"epsilon": 8}}, "write 8/255"),
        ({"attack": {"epsilon": "nan"}}, "finite"),
        ({"attack": {"method": "ifgms"}}, "must be ifgsm"),
        ({"attack": {"options": {"stpe": 1}}}, "no option 'stpe'"),
        ({"architectures": [NETWORK | {"options": {"widht": 8}}]}, "no option 'widht'"),
        ({"architectures": [NETWORK | {"options": {"width": 0}}]}, "positive whole"),
        ({"architectures": [NETWORK | {"builder": "gone.py:net"}]}, "Cannot find"),
        ({"architectures": [NETWORK | {"name": "../up"}]}, "no slash"),
        (
            {"architectures": [NETWORK, NETWORK | {"name": "b", "builder": "resnet18"}]},
            "same model",
        ),
        ({"architectures": [{"name": "resnet18", "checkpoints": ["gone/*.pt"]}]}, "No checkpoint"),
        ({"tables": ["table4"]}, "two architectures"),
        ({"tables": ["table8"]}, "model_counts"),
    ],
)
def test_bad_settings(change, message):
    with pytest.raises(PerturblabError, match=message):
        Plan(validate(TINY | {"decomposition": TINY["decomposition"] | change}))


def test_a_name_cannot_be_the_cache():
    with pytest.raises(PerturblabError, match="taken by the cache"):
        validate({"name": "Cache"})


@pytest.mark.parametrize(
    "given", [["--configfile", "a.yaml", "all"], ["all", "--configfile=a.yaml"]]
)
def test_a_configfile_goes_on_top_of_the_preset(given):
    arguments = snakemake_arguments(given, "demo")
    assert arguments[:5] == ["--configfile", str(PRESETS["demo"]), "a.yaml", "--cores", "all"]
    assert arguments[-1] == "all"
    assert "--cores" not in snakemake_arguments(["-c1"], None)


def test_the_configuration_page_is_current():
    page = subprocess.check_output([sys.executable, "-m", "pipeline_lib.config"], text=True)
    assert page == (ROOT / "docs" / "configuration.md").read_text()
