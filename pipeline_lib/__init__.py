"""perturblab: see `pipeline_lib.api` for the functions meant for notebooks."""
