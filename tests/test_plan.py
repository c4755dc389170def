import re
import subprocess
import sys

import pytest
from driver import NETWORK, ON_A_TABLE, ON_IMAGES, PRETRAINED, ROOT, TINY

from pipeline_lib.cli import PRESETS, snakemake_arguments
from pipeline_lib.config import validate
from pipeline_lib.config.reading import read_file
from pipeline_lib.engine.artifact import find
from pipeline_lib.errors import PerturblabError
from pipeline_lib.launch.targets import Plan, Request
from pipeline_lib.studies.decomposition.specs import Rate

REPRODUCED = ["decomposition", "membership"]


def planned(raw, study="decomposition", table=None):
    """The graph of a config, and the spec of its rendering."""
    plan = Plan(validate(raw))
    return plan.graph, plan.graph.tasks[plan.outputs(Request(study, table)).rendered].spec


def tiny(**changes):
    return TINY | {"decomposition": TINY["decomposition"] | changes}


def evaluations(table):
    return {rate.attacked for rate in find(Rate, table)}


def test_config_yaml_holds_the_defaults():
    assert validate(read_file(PRESETS["paper"])) == validate({})


@pytest.mark.parametrize("name", ["paper", "laptop", "demo"])
def test_held_out_models_and_scored_images_never_steer_an_attack(name):
    graph, render = planned(raw := read_file(PRESETS[name]))
    attacks = [task for task in graph.tasks.values() if task.output.step in ("attack", "tune")]
    scored_as_held_out = {
        graph.tasks[rate.clean].spec.models[position]
        for rate in find(Rate, render)
        for group in rate.groups
        for position in group.positions
        if group.name.startswith("held")
    }
    assert len(attacks) > 15
    assert scored_as_held_out
    assert not scored_as_held_out & {t.output for t in graph.behind(a.output for a in attacks)}
    samples = [graph.tasks[a.spec.images].spec.sample for a in attacks if a.output.step == "tune"]
    assert {sample.start for sample in samples} == {int(raw["decomposition"]["test_images"])}


def test_tables_share_their_artifacts():
    tables = planned({})[1].tables
    (first,) = evaluations(tables["table1"])
    for id in ("table5", "table6", "table7", "table8", "scores", "table1_rotated"):
        assert first in evaluations(tables[id])
    of_the_same_models = [tables[id] for id in ("table1", "table3", "table6", "table1_rotated")]
    assert len({rate.clean for rate in find(Rate, of_the_same_models)}) == 1


def test_the_epsilon_sweep_knows_nothing_of_the_default_epsilon():
    one, other = (planned({"decomposition": {"attack": {"epsilon": e}}}) for e in (0.03, 0.02))
    assert evaluations(one[1].tables["table6"]) == evaluations(other[1].tables["table6"])
    graph, render = other
    for (epsilon, *_), rate in render.tables["table6"].cells:
        file = graph.tasks[rate.attacked].spec.perturbations[rate.perturbation].file
        spec = graph.tasks[file].spec
        assert getattr(spec, "budget", spec).epsilon == float(epsilon)


def test_architectures_share_no_seed_and_keep_theirs_under_any_name_or_order():
    def seeds(*architectures):
        tasks = planned(tiny(architectures=list(architectures)))[0].tasks.values()
        return [task.spec.seed for task in tasks if task.output.step == "train"]

    wider = NETWORK | {"name": "wider", "builder": "resnet18", "options": {"width": 16}}
    shifted = NETWORK | {"name": "shifted", "builder": "resnet18", "mean": [0.4]}
    assert len(set(seeds(NETWORK, wider, shifted))) == 9
    assert seeds(NETWORK, wider)[3:] == seeds(wider | {"name": "renamed"})


@pytest.mark.parametrize(
    ("study", "section"),
    [
        *((study, None) for study in REPRODUCED),
        ("privacy", ON_A_TABLE),
        ("privacy", ON_IMAGES),
        ("transfer", PRETRAINED),
    ],
)
def test_the_rules_name_every_input_of_their_jobs(study, section):
    text = "".join(path.read_text() for path in (ROOT / "workflow/rules").glob("*.smk"))
    rules = dict(re.findall(r"^rule (\w+):(.*?)shell:", text, re.DOTALL | re.MULTILINE))
    for task in planned({study: section}, study)[0].tasks.values():
        rule, step = rules[task.output.step], task.spec.step
        named = re.findall(r"\w+", " ".join(re.findall(r"made_by\((.*)\)", rule)))
        assert {source.step for source in task.inputs} <= set(named)
        assert f'"results/cache/{step.name}/{{what}}-{{key}}{step.suffix}"' in rule
        assert "message:" in rule


@pytest.mark.parametrize("study", REPRODUCED)
def test_a_table_alone_is_declared_as_in_the_whole_study(study):
    plan = Plan(validate(read_file(PRESETS["demo"])))
    whole = plan.graph.tasks[plan.outputs(Request(study)).rendered].spec.tables
    assert len(whole) > 15
    for id in whole:
        alone = plan.graph.tasks[plan.outputs(Request(study, id)).rendered].spec.tables
        assert alone == {id: whole[id]}


def test_planning_imports_no_torch():
    config = {"privacy": ON_IMAGES, "transfer": PRETRAINED}
    code = (
        "import sys, pipeline_lib.config as c, pipeline_lib.launch.targets as t; "
        f"t.Plan(c.validate({config})).results(map(t.Request, t.STUDIES)); "
        "sys.exit('torch' in sys.modules or 'numpy' in sys.modules)"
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
        ({"tables": ["table9"]}, "no 'table9'"),
        ({"tables": ["table4"]}, "two architectures"),
        ({"tables": ["table8"]}, "model_counts"),
    ],
)
def test_bad_settings(change, message):
    with pytest.raises(PerturblabError, match=message):
        planned(tiny(**change))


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
