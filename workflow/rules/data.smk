# Data for any study.


rule download:
    """Runs where Snakemake does, since compute nodes may have no network."""
    output:
        "results/cache/download/{what}-{key}.tar.gz",
    log:
        LOG,
    priority: 100
    localrule: True
    threads: 0
    params:
        subject=subject,
    message:
        "Downloading {params.subject}"
    shell:
        "{RUN} {output}"


rule prepare:
    """A sample of images, from a download or from the user's files."""
    input:
        archive=made_by("download"),
    output:
        "results/cache/prepare/{what}-{key}.h5",
    log:
        LOG,
    priority: 100
    threads: link.data_threads
    params:
        subject=subject,
    message:
        "Reading {params.subject}"
    shell:
        "{RUN} {output}"
