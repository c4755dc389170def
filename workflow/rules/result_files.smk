# results/<name>/tables/<id>.csv or report.html as a target. This is included once the targets are
# known. The path is the rule's name and not its output, because Snakemake would take an existing
# output for up to date whatever the config, and would delete it before it could be kept aside.

for file in link.file_targets:

    rule:
        name:
            file
        input:
            artifacts=link.needs(file),
        localrule: True
        params:
            publication=link.publication(file),
        message:
            "Copying the results from the cache"
        shell:
            "{PUBLISH} {params.publication}"
