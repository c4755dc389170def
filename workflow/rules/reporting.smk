rule render_decomposition:
    """The tables, claims and figures of the decomposition study."""
    input:
        needs,
    output:
        report(
            directory(STEPS["render_decomposition"].path()),
            patterns=["{kind}/{name}.png", "{kind}/{name}.csv"],
            caption="../report/item.rst",
            category="decomposition",
            subcategory="{kind}",
            labels={"name": "{name}"},
        ),
    log:
        LOG,
    params:
        captions=lambda wildcards: captions(wildcards.stem, "render_decomposition"),
    shell:
        RUN


rule render_membership:
    """The tables, claims and figures of the membership study."""
    input:
        needs,
    output:
        report(
            directory(STEPS["render_membership"].path()),
            patterns=["{kind}/{name}.png", "{kind}/{name}.csv"],
            caption="../report/item.rst",
            category="membership",
            subcategory="{kind}",
            labels={"name": "{name}"},
        ),
    log:
        LOG,
    params:
        captions=lambda wildcards: captions(wildcards.stem, "render_membership"),
    shell:
        RUN
