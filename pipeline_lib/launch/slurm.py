"""Makes Snakemake's SLURM executor submit a job again that pre-emption has cancelled.

The executor waits for SLURM to requeue such a job. Where SLURM does so, the job is pending and not
pre-empted; elsewhere the executor would wait for ever.
"""

import sys
from typing import Any


def count_preemption_as_failure() -> None:
    executor: Any = sys.modules.get("snakemake_executor_plugin_slurm")
    if not hasattr(executor, "query_job_status"):
        return
    query = executor.query_job_status

    async def without_preemption(command: str, logger: Any) -> tuple[Any, Any]:
        states, seconds = await query(command, logger)
        for job, state in (states or {}).items():
            if state == "PREEMPTED":
                states[job] = "CANCELLED"
        return states, seconds

    executor.query_job_status = without_preemption
