import argparse
from pathlib import Path

import torch

from benchmarks import attack, audit, commands, membership, training, verdicts
from benchmarks.harness import CORES, HEADER
from pipeline_lib.engine.receipts import processor

STAGES = ("training", "blocks", "attack", "membership", "commands", "audit", "verdicts")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Times each stage beside its baseline.")
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument("--location30", type=Path, help="the archive, for the membership stage")
    parser.add_argument("--earlier", type=Path, help="another checkout, for the audit stage")
    arguments = parser.parse_args()
    if "membership" in arguments.only and not arguments.location30:
        parser.error("the membership stage needs --location30")
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"{processor()}, {CORES} cores, {gpu}, torch {torch.__version__}\n\n{HEADER}")
    for stage, run in {
        "training": training.run,
        "blocks": training.run_blocks,
        "attack": attack.run,
        "membership": lambda: membership.run(arguments.location30),
        "commands": commands.run,
        "audit": lambda: audit.run(arguments.earlier),
        "verdicts": verdicts.run,
    }.items():
        if stage in arguments.only:
            run()
