"""The content-keyed cache. Nothing here imports torch."""
