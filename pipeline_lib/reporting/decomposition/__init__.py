"""The decomposition study's tables, claims and figures."""
