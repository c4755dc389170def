"""The privacy audit, on arrays."""
