"""Saved predictions: which column is what, and the files of one audit."""
