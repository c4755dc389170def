"""Adversarial attacks on image models, and their scores."""
