rule render_decomposition:
    """The tables, claims and figures of the decomposition study."""
    input:
        needs,
    output:
        report(
            directory(STEPS["render_decomposition"].path()),
            patterns=["figures/{name}.png", "tables/{name}.csv"],
            caption="../report/item.rst",
            category="decomposition",
        ),
    log:
        LOG,
    shell:
        RUN


rule render_membership:
    """The tables, claims and figures of the membership study."""
    input:
        needs,
    output:
        report(
            directory(STEPS["render_membership"].path()),
            patterns=["figures/{name}.png", "tables/{name}.csv"],
            caption="../report/item.rst",
            category="membership",
        ),
    log:
        LOG,
    shell:
        RUN
