"""Fills the declared tables, tests the slides' claims and draws the figures."""
