"""Membership inference against MemGuard."""
