# One table as a target: `snakemake results/<name>/tables/<id>.csv`. It is included once the targets
# are known. The path is the rule's name and not its output, because Snakemake would take an existing
# output for up to date whatever the config, and would delete it before it could be kept aside.

for table in link.table_targets:

    rule:
        name:
            table
        input:
            artifacts=link.needs(table),
        localrule: True
        params:
            publication=link.publication(table),
        message:
            "Copying the table from the cache"
        shell:
            "{PUBLISH} {params.publication}"
