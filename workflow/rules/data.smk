rule download:
    """Runs where Snakemake does, since compute nodes may have no network."""
    input:
        needs,
    output:
        STEPS["download"].path(),
    log:
        LOG,
    priority: 100
    localrule: True
    threads: DATA_THREADS
    shell:
        RUN


rule prepare:
    """A sample of images."""
    input:
        needs,
    output:
        STEPS["prepare"].path(),
    log:
        LOG,
    priority: 100
    threads: DATA_THREADS
    shell:
        RUN


rule tabulate:
    """The membership study's records and splits."""
    input:
        needs,
    output:
        STEPS["tabulate"].path(),
    log:
        LOG,
    priority: 100
    threads: DATA_THREADS
    shell:
        RUN
