"""Membership attacks, their metrics and verdict, and defences. It works on arrays."""
