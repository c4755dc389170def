"""One module per kind of job. Only these read and write the cache."""
