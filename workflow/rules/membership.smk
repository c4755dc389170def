rule classify:
    """The target, a shadow or a reference model."""
    input:
        needs,
    output:
        STEPS["classify"].path(),
    log:
        LOG,
    priority: 10
    shell:
        RUN


rule defend:
    """MemGuard's noise for one model."""
    input:
        needs,
    output:
        STEPS["defend"].path(),
    log:
        LOG,
    priority: 10
    shell:
        RUN


rule extract:
    """A surrogate of the defended target."""
    input:
        needs,
    output:
        STEPS["extract"].path(),
    log:
        LOG,
    priority: 10
    shell:
        RUN


rule release:
    """The defended outputs, and MemGuard's own attack."""
    input:
        needs,
    output:
        STEPS["release"].path(),
    log:
        LOG,
    shell:
        RUN


rule smooth:
    """One repeat of a family of the slides' attacks."""
    input:
        needs,
    output:
        STEPS["smooth"].path(),
    log:
        LOG,
    priority: 5
    shell:
        RUN


rule audit:
    """Every audit attack against every defence, on one split."""
    input:
        needs,
    output:
        STEPS["audit"].path(),
    log:
        LOG,
    shell:
        RUN
