"""Step: the privacy study's tables, figure and findings, and a copy of each audit."""

import pandas as pd

from pipeline_lib.engine.job import Job
from pipeline_lib.engine.receipts import SUMMARY
from pipeline_lib.files import read_json
from pipeline_lib.reporting.bundle import Story, write_bundle
from pipeline_lib.studies.privacy import report
from pipeline_lib.studies.privacy.specs import Compared, Render


def _audited(defence: Compared) -> report.Audited:
    facts = read_json(defence.audit.path / SUMMARY)
    return report.Audited(
        name=defence.name,
        attacks=pd.read_csv(defence.audit.path / "attacks.csv"),
        accuracy=dict(zip(("value", "low", "high"), facts["accuracy"], strict=True)),
        is_guessing=facts["accuracy"][1] <= facts["commonest_class"],
        leaks=facts["leaks"],
        epsilon_bound=facts["epsilon"],
        undefended=facts["undefended"],
        claimed_epsilon=defence.claimed_epsilon,
    )


def run(spec: Render, job: Job) -> None:
    audits = [_audited(defence) for defence in spec.defences]
    tables = [report.tradeoff(audits), report.every_attack(audits)]
    members, others = read_json(spec.defences[0].audit.path / SUMMARY)["sizes"]
    copies = {
        f"audits/{defence.folder}/{name}": (defence.audit.path / name).read_bytes()
        for defence in ([] if spec.only else spec.defences)
        for name in read_json(defence.audit.path / SUMMARY)["files"]
    }
    write_bundle(
        job.output,
        heading=spec.heading,
        scale=f"Data: {spec.data}, {members:,} members and {others:,} non-members. "
        f"Model: {spec.model}, with {spec.references} references.",
        tables=[table for table in tables if spec.only in (None, table.id)],
        story=Story(
            findings=list(report.findings(audits)),
            plots=[] if spec.only else [report.figure(audits)],
            terms=report.TERMS,
            links={each.name: f"audits/{each.folder}/report.html" for each in spec.defences},
        ),
        other_files=copies,
    )
