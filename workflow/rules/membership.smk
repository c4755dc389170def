# The membership study: train a target, defend it with MemGuard, attack it, and render the tables.


rule read_records:
    """The records' features and labels."""
    input:
        archive=made_by("download"),
    output:
        "results/cache/read_records/{what}-{key}.h5",
    log:
        LOG,
    priority: 100
    threads: link.data_threads
    params:
        subject=subject,
    message:
        "Reading the records of {params.subject}"
    shell:
        "{RUN} {output}"


rule train_classifier:
    """The target, a shadow or a reference model."""
    input:
        records=made_by("read_records"),
    output:
        "results/cache/train_classifier/{what}-{key}.safetensors",
    log:
        LOG,
    priority: 10
    params:
        subject=subject,
    message:
        "Training {params.subject}"
    shell:
        "{RUN} {output}"


rule defend:
    """MemGuard's noise for one model's outputs, for any budget."""
    input:
        records=made_by("read_records"),
        model=made_by("train_classifier"),
    output:
        "results/cache/defend/{what}-{key}.h5",
    log:
        LOG,
    priority: 10
    params:
        subject=subject,
    message:
        "Finding MemGuard's noise for {params.subject}"
    shell:
        "{RUN} {output}"


rule extract:
    """A surrogate, distilled from the defended target."""
    input:
        records=made_by("read_records"),
        noise=made_by("defend"),
    output:
        "results/cache/extract/{what}-{key}.safetensors",
    log:
        LOG,
    priority: 10
    params:
        subject=subject,
    message:
        "Extracting a surrogate at {params.subject}"
    shell:
        "{RUN} {output}"


rule release:
    """The defended outputs, and MemGuard's own attack on them."""
    input:
        records=made_by("read_records"),
        shadow=made_by("train_classifier"),
        noise=made_by("defend"),
    output:
        "results/cache/release/{what}-{key}.h5",
    log:
        LOG,
    priority: 6
    params:
        subject=subject,
    message:
        "Defending {params.subject}"
    shell:
        "{RUN} {output}"


rule fit_attacks:
    """One repeat of a family of the slides' attacks."""
    input:
        records=made_by("read_records"),
        shadow=made_by("train_classifier"),
        noise=made_by("defend"),
        surrogates=made_by("extract"),
    output:
        "results/cache/fit_attacks/{what}-{key}.json",
    log:
        LOG,
    priority: 5
    params:
        subject=subject,
    message:
        "Fitting {params.subject}"
    shell:
        "{RUN} {output}"


rule query_labels:
    """How far each audited record can be changed before one model's label does."""
    input:
        records=made_by("read_records"),
        model=made_by("train_classifier"),
    output:
        "results/cache/query_labels/{what}-{key}.h5",
    log:
        LOG,
    priority: 7
    params:
        subject=subject,
    message:
        "Asking {params.subject} for labels"
    shell:
        "{RUN} {output}"


rule audit:
    """Every audit attack against every defence, on one split of the records."""
    input:
        records=made_by("read_records"),
        models=made_by("train_classifier"),
        noise=made_by("defend"),
        robustness=made_by("query_labels"),
    output:
        "results/cache/audit/{what}-{key}.json",
    log:
        LOG,
    priority: 6
    params:
        subject=subject,
    message:
        "Auditing the target behind {params.subject}"
    shell:
        "{RUN} {output}"


rule render_membership:
    """The tables, claims and figures, or one table."""
    input:
        records=made_by("read_records"),
        outputs=made_by("release"),
        fits=made_by("fit_attacks"),
        audits=made_by("audit"),
    output:
        report(
            directory("results/cache/render_membership/{what}-{key}"),
            patterns=["{kind}/{name}.png", "{kind}/{name}.csv"],
            caption="../report/item.rst",
            category="membership",
            subcategory="{kind}",
            labels={"name": "{name}"},
        ),
    log:
        LOG,
    params:
        subject=subject,
        captions=link.captions,
    message:
        "Rendering {params.subject} of the membership study"
    shell:
        "{RUN} {output}"
