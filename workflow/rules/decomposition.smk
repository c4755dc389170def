# The decomposition study: train, attack, decompose, evaluate, and render the tables.


rule geometry:
    """Angles, lengths, and a few images with their decision regions."""
    input:
        images=made_by("prepare"),
        models=made_by("train", "import_checkpoint"),
        perturbations=made_by("attack"),
    output:
        "results/cache/geometry/{what}-{key}.h5",
    log:
        LOG,
    priority: 7
    resources:
        gpu=link.local_gpu,
    params:
        subject=subject,
    message:
        "Measuring the angles and decision regions of {params.subject}"
    shell:
        "{RUN} {output}"


rule render_decomposition:
    """The tables, claims and figures, or one table."""
    input:
        images=made_by("prepare"),
        predictions=made_by("evaluate"),
        geometry=made_by("geometry"),
        options=made_by("tune"),
        comparison=made_by("compare_models"),
    output:
        report(
            directory("results/cache/render_decomposition/{what}-{key}"),
            patterns=["{kind}/{name}.png", "{kind}/{name}.csv"],
            caption="../report/item.rst",
            category="decomposition",
            subcategory="{kind}",
            labels={"name": "{name}"},
        ),
    log:
        LOG,
    params:
        subject=subject,
        captions=link.captions,
    message:
        "Rendering {params.subject} of the decomposition study"
    shell:
        "{RUN} {output}"
