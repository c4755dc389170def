"""Artifacts, their keys, and the running of one job. Nothing here imports torch."""
