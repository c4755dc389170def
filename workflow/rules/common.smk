# Plans the run, and defines what the rules share.

from pipeline_lib.cache.artifact import side_file
from pipeline_lib.launch import PYTHON, Launch, captions, hold_folder, job_inputs, plain_errors
from pipeline_lib.plan import STEPS

# A cluster job reads this file too, perhaps after the config was edited. It needs only its spec.
launch = None
if not workflow.remote_exec:
    with plain_errors():
        launch = Launch(config, local=not workflow.non_local_exec)
        PUBLISH = f"{PYTHON} pipeline_lib.reporting.publish {launch.write_publication()}"

CORES = workflow.resource_settings.cores or 1
LOG = str(side_file("logs", "{stem}"))
RUN = f"{PYTHON} pipeline_lib.runner {{wildcards.stem}}"
RUN_ON_GPU = f"{RUN} {launch.gpu_flag if launch else ''}"
# On a cluster the profile asks for GPUs, and the login node's own do not count.
LOCAL_GPU = 1 if launch and launch.gpus else 0
if LOCAL_GPU and "gpu" not in workflow.global_resources:
    workflow.register_resource("gpu", launch.gpu_places)
# Locally a data job has the machine to itself, so that bad data stop the run before any training.
DATA_THREADS = CORES if launch and launch.local else 1


wildcard_constraints:
    stem=r"[\w-]+",


def needs(wildcards):
    """Keys say what is stale, so file times must not.

    Snakemake follows no rerun past an ancient input, so those that may be rebuilt are not.
    """
    forced = workflow.dag_settings.forcerun or workflow.dag_settings.forcetargets
    spec, *inputs = job_inputs(wildcards.stem)
    settled = lambda path: not launch or (not forced and launch.is_settled(path))
    return [ancient(spec), *(ancient(path) if settled(path) else path for path in inputs)]


def start():
    hold_folder()
    stems = [job.wildcards.stem for job in workflow.dag.needrun_jobs() if job.wildcards]
    logger.warning(launch.announce(stems, CORES))
