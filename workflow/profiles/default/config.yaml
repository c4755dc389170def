# Snakemake applies this profile on top of any other, so it holds no resources.
rerun-triggers: [mtime] # Keys in paths stand for code, settings and inputs.
rerun-incomplete: true
nolock: true # The workflow takes a lock of its own, which cannot go stale.
scheduler: greedy
