"""Times each stage beside its baseline: `python -m benchmarks --help`."""
