"""Fills the declared tables, tests the paper's claims and draws the figures."""
