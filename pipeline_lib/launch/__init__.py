"""The link to Snakemake: from a command line to the jobs that it needs."""
