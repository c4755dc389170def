import argparse
from pathlib import Path

import torch

from benchmarks import (
    attack,
    audit,
    audit_model,
    commands,
    gpu,
    large_images,
    membership,
    presets,
    training,
    transfer,
    verdicts,
)
from benchmarks.harness import CORES, HEADER
from pipeline_lib.engine.receipts import processor

STAGES = {
    "training": lambda given: training.run(),
    "gpu-training": lambda given: gpu.run_training(),
    "gpu-attack": lambda given: gpu.run_attacks(),
    "attack": lambda given: attack.run(),
    "transfer": transfer.run,
    "membership": lambda given: membership.run(given.location30),
    "commands": lambda given: commands.run(),
    "files": lambda given: commands.run_files(),
    "large-images": lambda given: large_images.run(),
    "demo": lambda given: presets.run("demo", given),
    "paper-membership": lambda given: presets.run("paper-membership", given),
    "membership-fifth": lambda given: presets.run("membership-fifth", given),
    "laptop": lambda given: presets.run("laptop", given),
    "laptop-quarter": lambda given: presets.run("laptop-quarter", given),
    "audit": lambda given: audit.run(given.earlier),
    "audit-model": lambda given: audit_model.run(given.adult),
    "verdicts": lambda given: verdicts.run(verdicts.SAVED),
    "model-verdicts": lambda given: verdicts.run(verdicts.QUERIED, trials=100),
}

if __name__ == "__main__":
    usual = [name for name in STAGES if name.startswith("gpu") == torch.cuda.is_available()]
    parser = argparse.ArgumentParser(description="Times each stage beside its baseline.")
    parser.add_argument("--only", nargs="+", choices=STAGES, default=usual)
    parser.add_argument("--location30", type=Path, help="the archive")
    parser.add_argument("--cifar10", type=Path, help="an archive or folder, for the laptop stages")
    parser.add_argument("--adult", type=Path, help="the Adult table, with a header")
    parser.add_argument("--nips2017", type=Path, help="the folder with images/ and images.csv")
    parser.add_argument("--transferattack", type=Path, help="a checkout of it")
    parser.add_argument("--earlier", type=Path, help="another checkout, for audits and presets")
    parser.add_argument("--keep", type=Path, help="a new folder for what the presets compute")
    arguments = parser.parse_args()
    laptop = {"laptop", "laptop-quarter"}
    on_location_30 = {"membership", "paper-membership", "membership-fifth", *laptop}
    if on_location_30 & {*arguments.only} and not arguments.location30:
        parser.error("these stages need --location30")
    if laptop & {*arguments.only} and not arguments.cifar10:
        parser.error("the laptop stages need --cifar10")
    if "audit-model" in arguments.only and not arguments.adult:
        parser.error("the audit-model stage needs --adult")
    if "transfer" in arguments.only and not (arguments.nips2017 and arguments.transferattack):
        parser.error("the transfer stage needs --nips2017 and --transferattack")
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    print(f"{processor()}, {CORES} cores, {card}, torch {torch.__version__}\n\n{HEADER}")
    for stage, run in STAGES.items():
        if stage in arguments.only:
            run(arguments)
