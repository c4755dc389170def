# Snakemake applies this profile on top of any other, so it holds no resources.
rerun-triggers: [mtime] # Keys in paths stand for code, settings and inputs.
ignore-incomplete: true # Outputs appear by renaming, so one that exists is whole.
nolock: true # The workflow takes a lock of its own, which cannot go stale.
scheduler: greedy
