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
        models=made_by("train", "import_checkpoint", "fetch_model"),
        checks=made_by("check_model"),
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


rule fit_universal:
    """One perturbation for all images, fitted on others."""
    input:
        images=made_by("prepare"),
        models=made_by("import_checkpoint", "fetch_model"),
        checks=made_by("check_model"),
    output:
        "results/cache/fit_universal/{what}-{key}.h5",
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


rule decompose:
    """Takes one perturbation's direction out of another, and makes components of the parts."""
    input:
        images=made_by("prepare"),
        perturbations=made_by("attack", "fit_universal"),
    output:
        "results/cache/decompose/{what}-{key}.h5",
    log:
        LOG,
    priority: 7
    params:
        subject=subject,
    message:
        "Decomposing {params.subject}"
    shell:
        "{RUN} {output}"


rule evaluate:
    """What each model predicts under each perturbation."""
    input:
        images=made_by("prepare"),
        models=made_by("train", "import_checkpoint", "fetch_model"),
        perturbations=made_by("attack", "fit_universal", "decompose"),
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


rule export:
    """A perturbation file."""
    input:
        images=made_by("prepare"),
        perturbations=made_by("attack", "fit_universal", "decompose"),
    output:
        "results/cache/export/{what}-{key}.h5",
    log:
        LOG,
    priority: 7
    params:
        subject=subject,
    message:
        "Collecting the perturbations of {params.subject}"
    shell:
        "{RUN} {output}"
