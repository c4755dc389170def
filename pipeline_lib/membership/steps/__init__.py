"""One module per job, so that each has a code version of its own."""
