# Image models for any study.


rule train:
    """One architecture from one seed."""
    input:
        images=made_by("prepare"),
    output:
        "results/cache/train/{what}-{key}.safetensors",
    log:
        LOG,
    priority: 10
    threads: link.training_threads
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Training {params.subject}"
    shell:
        "{RUN} {output}"


rule import_checkpoint:
    """One of the user's checkpoints, checked and stored like a trained model."""
    input:
        images=made_by("prepare"),
    output:
        "results/cache/import_checkpoint/{what}-{key}.safetensors",
    log:
        LOG,
    priority: 50
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Checking the checkpoint {params.subject}"
    shell:
        "{RUN} {output}"


rule fetch_model:
    """A pretrained model. It runs where Snakemake does, since nodes may have no network."""
    output:
        "results/cache/fetch_model/{what}-{key}.safetensors",
    log:
        LOG,
    priority: 60
    localrule: True
    params:
        subject=subject,
    message:
        "Downloading {params.subject}"
    shell:
        "{RUN} {output}"


rule check_model:
    """Whether a pretrained model fits the images and their labels."""
    input:
        images=made_by("prepare"),
        model=made_by("fetch_model"),
    output:
        "results/cache/check_model/{what}-{key}.json",
    log:
        LOG,
    priority: 50
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Checking {params.subject}"
    shell:
        "{RUN} {output}"


rule compare_models:
    """Which models have the same weights."""
    input:
        models=made_by("train", "import_checkpoint", "fetch_model"),
    output:
        "results/cache/compare_models/{what}-{key}.json",
    log:
        LOG,
    priority: 50
    params:
        subject=subject,
    message:
        "Comparing the weights of {params.subject}"
    shell:
        "{RUN} {output}"
