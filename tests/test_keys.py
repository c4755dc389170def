"""Which edits to code change which keys."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from driver import NETWORK, ON_A_TABLE, ON_IMAGES, PRETRAINED, ROOT, Project

from pipeline_lib.attacks.settings import BUILT_IN_ATTACKS
from pipeline_lib.config import validate
from pipeline_lib.engine.code import Reach, code_version
from pipeline_lib.launch.targets import Plan, Request
from pipeline_lib.plugins import Plugin
from pipeline_lib.studies.registry import STUDIES

NETWORKS = {"resnet18", "densenet121", "googlenet", "senet18"}
RENDERING = {"render_decomposition", "render_membership"}


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("paper"))
    project.write({"config.yaml": ""})
    return project, project.planned()


@pytest.fixture
def rekeyed(paper, package):
    """The paper preset's artifacts that the edits so far have given another key."""
    project, before = paper
    project.use(package)
    return lambda: before.keys() - project.planned().keys()


def made_with(jobs, plugins=(), steps=()):
    """The artifacts of these plugins or steps, and all that follow from them."""
    found = set()
    for path, job in jobs.items():
        if {*job["plugins"]} & {*plugins} or job["step"] in steps or found & {*job["inputs"]}:
            found.add(path)
    return found


@pytest.mark.parametrize(
    ("file", "old", "new", "users"),
    [
        ("models/resnet.py", "3, stride)", "5, stride)", {"resnet18"}),
        ("models/densenet.py", "4 * growth", "3 * growth", {"densenet121"}),
        ("models/densenet.py", "1 - norm.eps", "1", {"densenet121"}),
        ("models/googlenet.py", "(64, 96, 128,", "(65, 96, 128,", {"googlenet"}),
        ("models/senet.py", "nn.Sigmoid()", "nn.Tanh()", {"senet18"}),
        ("models/layers.py", "2**stage", "3**stage", {"resnet18", "senet18"}),
        ("models/layers.py", "nn.Flatten()", "nn.Flatten(1)", NETWORKS),
        ("models/perceptron.py", "[in_features, *hidden,", "[in_features, 9,", {"perceptron"}),
        ("attacks/relay.py", "in_turn=True", "in_turn=False", {"relay"}),
        ("attacks/methods.py", "smallest: float = 0.9", "smallest: float = 0.8", {"difgsm"}),
        (
            "attacks/methods.py",
            "step=step, momentum=momentum)",
            "step=step, momentum=1)",
            {"mifgsm"},
        ),
        ("attacks/parts/rules.py", "(1 - state.done", "(2 - state.done", {"relay"}),
        ("attacks/methods.py", "models[1:]", "models[2:]", {"recombination"}),
        (
            "attacks/methods.py",
            "combined(problem, rule=",
            "combined(problem, copies=1, rule=",
            {"ifgsm", "recombination"},
        ),
    ],
)
def test_an_edit_rebuilds_exactly_what_uses_it(paper, package, rekeyed, file, old, new, users):
    package.edit(file, old, new)
    assert rekeyed() == made_with(paper[1], users) != set()


@pytest.mark.parametrize(
    ("old", "new", "method"),
    [("iterations=1", "iterations=2", "fgsm"), ("step: float = 2.5", "step: float = 2", "pgd")],
)
def test_an_edit_to_an_attack_that_only_some_configs_use(fresh, package, rekeyed, old, new, method):
    fresh.configure(decomposition={"attack": {"method": method}})
    before = fresh.planned()
    fresh.use(package)
    package.edit("attacks/methods.py", old, new)
    assert before.keys() - fresh.planned().keys() == made_with(before, [method]) != set()
    assert not rekeyed()


@pytest.mark.parametrize(
    ("file", "old", "new", "steps"),
    [
        ("models/training.py", "position / 0.2", "position / 0.3", {"train"}),
        ("attacks/problem.py", "logits.mean(0", "logits.sum(0", {"attack", "tune"}),
        ("audit/memguard.py", "0.1, 299", "0.1, 300", {"defend"}),
        ("audit/likelihood.py", "STAND_INS = 4", "STAND_INS = 5", {"audit"}),
        ("reporting/style.py", '"font.size": 9', '"font.size": 8', RENDERING),
        ("reporting/templates/table.html", "<h3>", "<h3 id=x>", RENDERING),
        (
            "studies/decomposition/tables/equation_2.py",
            "Clean accuracy",
            "Accuracy",
            {"render_decomposition"},
        ),
        ("studies/membership/published.csv", "0.597", "0.598", {"render_membership"}),
        (
            "attacks/steps/__init__.py",
            '."""',
            '."""\nimport torch\ntorch.manual_seed(1)',
            {"attack", "tune", "evaluate"},
        ),
    ],
)
def test_an_edit_to_a_step_rebuilds_from_there(paper, package, rekeyed, file, old, new, steps):
    package.edit(file, old, new)
    assert rekeyed() == made_with(paper[1], steps=steps)


def test_edits_that_compute_nothing_change_no_key(package, rekeyed):
    for edit in [
        ("models/training.py", "Returns the mean loss.", "A new docstring."),
        ("models/resnet.py", "class BasicBlock", "# A new comment.\nclass BasicBlock"),
        ("models/checks.py", "Remove its final softmax", "Drop its final softmax"),
        ("models/steps/train.py", "train for longer", "train longer"),
        ("models/steps/train.py", "Resuming after", "Going on after"),
        ("data/sampling.py", "The data have no", "There are no"),
        ("attacks/components.py", "def dot(", "def spare(v):\n    return -v\n\n\ndef dot("),
        ("attacks/components.py", "import torch\n", "import math\nimport torch\n"),
        (
            "attacks/settings.py",
            '    "relay":',
            '    "new": "pipeline_lib.attacks.new:new",\n    "relay":',
        ),
        (
            "models/settings.py",
            '    "senet18":',
            '    "vgg": "pipeline_lib.vgg:vgg",\n    "senet18":',
        ),
        ("data/steps/download.py", '"perturblab"', '"elsewhere"'),
    ]:
        package.edit(*edit)
    assert not rekeyed()


def test_the_note_on_published_settings_is_in_the_key(fresh, package):
    """The run's own settings stay the same, and what counts as published changes."""
    fresh.write({"config.yaml": "decomposition: {test_images: 2000}"})
    before = fresh.planned()
    fresh.use(package)
    package.edit("studies/decomposition/settings.py", "Count = 2000", "Count = 1000")
    changed = before.keys() - fresh.planned().keys()
    assert [before[path]["step"] for path in changed] == ["render_decomposition"]


def test_no_sentence_is_in_the_key_of_a_computation():
    tasks, with_words = [], {*RENDERING, "audit_answers", "render_privacy", "render_transfer"}
    for section in (ON_A_TABLE, ON_IMAGES):
        plan = Plan(validate({"privacy": section, "transfer": PRETRAINED}))
        plan.results(map(Request, STUDIES))
        tasks += [t for t in plan.graph.tasks.values() if t.output.step not in with_words]
    references = {f"{task.spec.step.module}:run" for task in tasks if not task.spec.step.is_pinned}
    references |= {code.reference for task in tasks for code in task.plugins}
    references |= {*BUILT_IN_ATTACKS.values(), "pipeline_lib.models.steps.import_checkpoint:run"}
    texts = {text for reference in references for text in Reach(Plugin.find(reference)).texts}
    assert len(texts) > 100
    assert not {text for text in texts if len(text.split()) > 3}


@pytest.mark.parametrize(
    "source",
    [
        "from pipeline_lib.models.senet import senet18 as build",
        "from pipeline_lib.models.senet import *\nbuild = lambda: senet18()",
        "import pipeline_lib.models.senet\nbuild = lambda: pipeline_lib.models.senet.senet18()",
        "def build():\n    from pipeline_lib.models import senet as s\n    return s.senet18()",
        "from pipeline_lib.models import senet\nbuild = getattr(senet, 'senet18')",
        "from lib import made\nbuild = made",
        "import importlib\nbuild = importlib.import_module('pipeline_lib.models.senet').senet18",
        "def build(n='senet'):\n    return __import__(f'pipeline_lib.models.{n}')",
    ],
)
def test_a_plugin_follows_the_code_that_it_wraps(fresh, package, source):
    wrapper = "from pipeline_lib.models.senet import senet18 as made"
    fresh.write({"mine.py": source, "lib/__init__.py": wrapper})
    network = {"name": "mine", "builder": "mine.py:build", "models": 3}
    fresh.configure(studies=["decomposition"], decomposition={"architectures": [network]})
    fresh.use(package)
    package.edit("attacks/relay.py", "in_turn=True", "in_turn=False")
    before = fresh.planned()
    package.edit("models/senet.py", "nn.Sigmoid()", "nn.Tanh()")
    assert before.keys() - fresh.planned().keys() == made_with(before, steps=["train"])


def test_a_plugin_follows_an_attack_that_the_api_loads_by_name(fresh, package):
    fresh.write(
        {"mine.py": "from pipeline_lib import api\nmine = lambda p: api.attack(method='relay')"}
    )
    study = {"architectures": [NETWORK], "attack": {"method": "mine.py:mine"}}
    fresh.configure(studies=["decomposition"], decomposition=study)
    before = fresh.planned()
    fresh.use(package)
    package.edit("audit/memguard.py", "0.1, 299", "0.1, 300")
    assert fresh.planned() == before
    package.edit("attacks/relay.py", "in_turn=True", "in_turn=False")
    assert before.keys() - fresh.planned().keys() == made_with(before, steps=["attack"])


@pytest.mark.parametrize(
    ("file", "text", "counts"),
    [
        ("lib/__init__.py", "SCALE = 2", True),
        ("lib/deep/__init__.py", "import os", True),
        ("lib/deep/sibling.py", "WIDTH = 9", True),
        ("lib/deep/net.py", "from .sibling import WIDTH\nraise Stop(WIDTH + 1, 'why')", True),
        (
            "lib/deep/net.py",
            "'Doc.'\nfrom .sibling import WIDTH  # !\nraise Stop(WIDTH, f'{x}')",
            False,
        ),
        (
            "lib/deep/sibling.py",
            "print('hello', x)\nWIDTH = 8\nlogging.getLogger().info('a')",
            False,
        ),
        ("lib/deep/sibling.py", "print(settings.pop('a'))\nWIDTH = 8", True),
        ("lib/deep/sibling.py", "print('a', file=output)\nWIDTH = 8", True),
        ("lib/unused.py", "x = 1", False),
    ],
)
def test_a_users_package(fresh, file, text, counts):
    fresh.write(
        {
            "mine.py": "import lib.deep.net\ndef build(): pass",
            "lib/__init__.py": "SCALE = 1",
            "lib/deep/__init__.py": "",
            "lib/deep/net.py": "from .sibling import WIDTH\nraise Stop(WIDTH, 'why')",
            "lib/deep/sibling.py": "WIDTH = 8",
        }
    )
    before = code_version(reference := f"{fresh.folder}/mine.py:build")
    fresh.write({file: text})
    assert (code_version(reference) != before) == counts


# Syntax whose tree, or whose unparsed text, differs between versions of Python.
AWKWARD = """
def build(num_classes, *, names=(), width: "int" = 8):
    size = f"{width:>{num_classes}}{'x'!r:10}" "a" f"{width=}" f'{{}}' u"é\\U0001fae8"
    (a, b), *rest = [(1, 2), 1e400, 1j, b"\\xff", ..., lambda: 0]
    match names:
        case [first, *_] | {"k": first} if first: return a[1:, ::2], (yield)
    try: pass
    except* OSError: pass
class Empty(): pass
"""


def other_pythons():
    return [Path(path) for path in os.environ.get("PERTURBLAB_TEST_PYTHONS", "").split()]


@pytest.mark.skipif(not other_pythons(), reason="needs `.ci/pythons`")
def test_keys_are_equal_on_every_python(fresh):
    fresh.write(
        {
            "awkward.py": AWKWARD,
            "config.yaml": "membership: {target: {builder: 'awkward.py:build'}}",
        }
    )
    fresh.environment["PYTHONPATH"] = str(ROOT)
    expected, versions = fresh.planned(), set()
    for python in [sys.executable, *other_pythons()]:
        assert fresh.script("show_plan.py", python=python) == expected
        versions.add(subprocess.check_output([python, "-V"], text=True).rsplit(".", 1)[0])
    assert len(expected) > 250
    assert {"Python 3.11", "Python 3.12", "Python 3.13"} <= versions
