# Plans the run, and names what the rules share.

import shlex
import sys

from pipeline_lib.launch.link import Link

link = Link(workflow, rules_for_files=f"{workflow.basedir}/rules/result_files.smk")
made_by, subject = link.made_by, link.subject

# -P keeps a file of the user's, such as random.py, from standing in for a library.
PYTHON = f"{shlex.quote(sys.executable)} -P -m"
# The runner finds the job's settings in the cache, under the name of its output.
RUN = f"{PYTHON} pipeline_lib.engine.runner"
PUBLISH = f"{PYTHON} pipeline_lib.reporting.publish"
LOG = "results/cache/logs/{what}-{key}.log"


wildcard_constraints:
    what=r"[\w.-]+",
    key=r"[0-9a-f]{20}",
