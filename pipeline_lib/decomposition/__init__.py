"""Adversarial example decomposition."""
