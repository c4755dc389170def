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
