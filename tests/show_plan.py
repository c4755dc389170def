"""Prints the plan of this folder's config as JSON. It runs under any Python that can plan."""

import json

from pipeline_lib.config import validate
from pipeline_lib.config.reading import read_layers
from pipeline_lib.engine.staleness import find_work
from pipeline_lib.launch.targets import ALL, Plan, requests_of


def plan_here():
    """The plan, the tasks behind its results, and the outputs of those that have to run."""
    plan = Plan(validate(read_layers()))
    results = plan.results(requests_of(ALL, plan.config))
    return plan, plan.graph.behind(results), find_work(plan.graph, results, lambda _: False).pending


if __name__ == "__main__":
    _, tasks, pending = plan_here()
    jobs = {
        str(task.output.path): {
            "step": task.output.step,
            "subject": task.subject,
            "plugins": [code.reference.rpartition(":")[2] for code in task.plugins],
            "inputs": [str(source.path) for source in task.inputs],
            "pending": task.output in pending,
        }
        for task in tasks
    }
    print(json.dumps(jobs))
