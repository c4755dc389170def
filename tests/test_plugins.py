import json
import subprocess
import sys

CALL = """
import json, sys
from pipeline_lib.plugins import Plugin
print(json.dumps([Plugin.find(reference).load()() for reference in sys.argv[1:]]))
"""


def results(project, *references):
    command = [sys.executable, "-P", "-c", CALL, *references]
    return json.loads(subprocess.check_output(command, cwd=project.folder))


def test_each_file_gets_its_own_neighbours(fresh):
    for folder in "ab":
        source = "import utils.names\ndef build():\n    return utils.names.NAME"
        files = {"net.py": source, "utils/__init__.py": "", "utils/names.py": f"NAME = {folder!r}"}
        fresh.write({f"{folder}/{name}": text for name, text in files.items()})
    assert results(fresh, "a/net.py:build", "b/net.py:build", "a/net.py:build") == list("aba")


def test_a_file_in_a_package_can_import_relatively(fresh):
    source = "from ..sizes import WIDTH\nbuild = lambda: WIDTH"
    files = {
        "__init__.py": "",
        "sizes.py": "WIDTH = 8",
        "mine/__init__.py": "",
        "mine/net.py": source,
    }
    fresh.write({f"nets/{name}": text for name, text in files.items()})
    assert results(fresh, "nets/mine/net.py:build", "nets.mine.net:build") == [8, 8]
