rule adopt:
    """One of the user's checkpoints, checked."""
    input:
        needs,
    output:
        STEPS["adopt"].path(),
    log:
        LOG,
    priority: 50
    resources:
        gpu=LOCAL_GPU,
    shell:
        RUN_ON_GPU


rule train:
    """One architecture from one seed."""
    input:
        needs,
    output:
        STEPS["train"].path(),
    log:
        LOG,
    priority: 10
    resources:
        gpu=LOCAL_GPU,
    shell:
        RUN_ON_GPU
