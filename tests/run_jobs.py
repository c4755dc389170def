"""Runs this folder's pending jobs, each in a fork, so that each import is made only once."""

import argparse
import json
import os
import runpy
import sys
import traceback
from pathlib import Path

from pipeline_lib.engine import worker
from pipeline_lib.engine.job import Order
from pipeline_lib.launch.targets import ALL, requests_of
from pipeline_lib.plugins import Plugin
from pipeline_lib.reporting.publish import publish

plan_here = runpy.run_path(str(Path(__file__).with_name("show_plan.py")))["plan_here"]


def run_in_a_fork(task, after=lambda task: None):
    order = Order.read(task.output.stem)
    Plugin.find(order.step.reference).load()
    if not (child := os.fork()):
        try:
            worker.run(task.output, order)
            after(task)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if os.waitpid(child, 0)[1]:
        sys.exit(f"{task.output.path} failed.")


def run_pending(steps=(), after=lambda task: None):
    """With `steps`, only their jobs. Otherwise all, and the results are published."""
    import torch._dynamo  # noqa: F401  An optimiser's first step would import it.

    plan, tasks, pending = plan_here()
    chosen = [t for t in tasks if t.output in pending and (not steps or t.output.step in steps)]
    for task in chosen:
        plan.graph.write_order(task, plan.config.compute.device)
        run_in_a_fork(task, after)
    if not steps:
        print(*publish(plan.publication(requests_of(ALL, plan.config))), file=sys.stderr)
    return [task.output.step for task in chosen]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("steps", nargs="*")
    print(json.dumps(run_pending(parser.parse_args().steps)))
