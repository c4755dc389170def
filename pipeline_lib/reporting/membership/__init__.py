"""The membership study's tables, claims and figures."""
