# Attacks on image models, and their scoring, for any study.


rule tune:
    """An attack's options, chosen on images that no table scores."""
    input:
        images=made_by("prepare"),
        models=made_by("train", "import_checkpoint"),
    output:
        "results/cache/tune/{what}-{key}.json",
    log:
        LOG,
    priority: 9
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Tuning {params.subject}"
    shell:
        "{RUN} {output}"


rule attack:
    """One perturbation of the test images, against one model or an ensemble."""
    input:
        images=made_by("prepare"),
        models=made_by("train", "import_checkpoint"),
        options=made_by("tune"),
        start=made_by("attack"),
    output:
        "results/cache/attack/{what}-{key}.h5",
    log:
        LOG,
    priority: 8
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Attacking {params.subject}"
    shell:
        "{RUN} {output}"


rule evaluate:
    """What each model predicts under each perturbation."""
    input:
        images=made_by("prepare"),
        models=made_by("train", "import_checkpoint"),
        perturbations=made_by("attack", "decompose"),
    output:
        "results/cache/evaluate/{what}-{key}.h5",
    log:
        LOG,
    priority: 7
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Evaluating {params.subject}"
    shell:
        "{RUN} {output}"
