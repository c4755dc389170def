rule tune:
    """The options of one entrant of transfer_attacks."""
    input:
        needs,
    output:
        STEPS["tune"].path(),
    log:
        LOG,
    priority: 5
    resources:
        gpu=LOCAL_GPU,
    shell:
        RUN_ON_GPU


rule attack:
    """One perturbation of the test images."""
    input:
        needs,
    output:
        STEPS["attack"].path(),
    log:
        LOG,
    priority: 4
    resources:
        gpu=LOCAL_GPU,
    shell:
        RUN_ON_GPU


rule evaluate:
    """Predictions under a set of perturbations."""
    input:
        needs,
    output:
        STEPS["evaluate"].path(),
    log:
        LOG,
    resources:
        gpu=LOCAL_GPU,
    shell:
        RUN_ON_GPU


rule geometry:
    """Angles, lengths and decision regions."""
    input:
        needs,
    output:
        STEPS["geometry"].path(),
    log:
        LOG,
    resources:
        gpu=LOCAL_GPU,
    shell:
        RUN_ON_GPU


rule export:
    """The perturbation file of one architecture."""
    input:
        needs,
    output:
        STEPS["export"].path(),
    log:
        LOG,
    shell:
        RUN
