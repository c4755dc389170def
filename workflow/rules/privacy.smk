# The privacy study: fit a target and its references for each defence, query them, and compare.


def targets_first(wildcards):
    """So that a defence which does not suit the model fails before any reference is trained."""
    return 50 if wildcards.what.startswith("target") else 10


rule read_table:
    """The features, labels and persons of a table with text and missing values."""
    input:
        archive=made_by("download"),
    output:
        "results/cache/read_table/{what}-{key}.h5",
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


rule read_subgroups:
    """The columns that `by` names."""
    input:
        archive=made_by("download"),
    output:
        "results/cache/read_subgroups/{what}-{key}.h5",
    log:
        LOG,
    priority: 100
    threads: link.data_threads
    params:
        subject=subject,
    message:
        "Reading the subgroups of {params.subject}"
    shell:
        "{RUN} {output}"


rule fit_on_table:
    """The answers of the target or of a reference, which is fitted here."""
    input:
        table=made_by("read_table"),
    output:
        "results/cache/fit_on_table/{what}-{key}.h5",
    log:
        LOG,
    priority: targets_first
    params:
        subject=subject,
    message:
        "Fitting and querying {params.subject}"
    shell:
        "{RUN} {output}"


rule train_on_images:
    """The target or a reference."""
    input:
        images=made_by("prepare"),
    output:
        "results/cache/train_on_images/{what}-{key}.safetensors",
    log:
        LOG,
    priority: targets_first
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Training {params.subject}"
    shell:
        "{RUN} {output}"


rule query_images:
    """One model's answers about each audited image."""
    input:
        images=made_by("prepare"),
        model=made_by("train_on_images"),
    output:
        "results/cache/query_images/{what}-{key}.h5",
    log:
        LOG,
    priority: 10
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Querying {params.subject}"
    shell:
        "{RUN} {output}"


rule guard_answers:
    """One model's answers behind MemGuard."""
    input:
        answers=made_by("fit_on_table", "query_images"),
    output:
        "results/cache/guard_answers/{what}-{key}.h5",
    log:
        LOG,
    priority: 10
    params:
        subject=subject,
    message:
        "Adding MemGuard's noise to {params.subject}"
    shell:
        "{RUN} {output}"


rule audit_answers:
    """Every attack on one defence."""
    input:
        records=made_by("read_table", "prepare"),
        subgroups=made_by("read_subgroups"),
        answers=made_by("fit_on_table", "query_images", "guard_answers"),
    output:
        directory("results/cache/audit_answers/{what}-{key}"),
    log:
        LOG,
    priority: 20
    params:
        subject=subject,
    message:
        "Auditing the defence {params.subject}"
    shell:
        "{RUN} {output}"


rule render_privacy:
    """The tables and the figure, or one table."""
    input:
        audits=made_by("audit_answers"),
    output:
        report(
            directory("results/cache/render_privacy/{what}-{key}"),
            patterns=["{kind,figures}/{name}.png", "{kind,tables}/{name}.csv"],
            caption="../report/item.rst",
            category="privacy",
            subcategory="{kind}",
            labels={"name": "{name}"},
        ),
    log:
        LOG,
    params:
        subject=subject,
        captions=link.captions,
    message:
        "Rendering {params.subject} of the privacy study"
    shell:
        "{RUN} {output}"
