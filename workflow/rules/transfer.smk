# The transfer study: fetch and check models, attack, decompose, evaluate, and render the tables.


rule render_transfer:
    """The tables, figures and findings, or one table."""
    input:
        images=made_by("prepare"),
        predictions=made_by("evaluate"),
        costs=made_by("attack"),
        angles=made_by("decompose"),
        checks=made_by("check_model", "compare_models"),
    output:
        report(
            directory("results/cache/render_transfer/{what}-{key}"),
            patterns=["{kind}/{name}.png", "{kind}/{name}.csv"],
            caption="../report/item.rst",
            category="transfer",
            subcategory="{kind}",
            labels={"name": "{name}"},
        ),
    log:
        LOG,
    params:
        subject=subject,
        captions=link.captions,
    message:
        "Rendering {params.subject} of the transfer study"
    shell:
        "{RUN} {output}"
