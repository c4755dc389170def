"""Attacks by victim, on trained or pretrained models."""
