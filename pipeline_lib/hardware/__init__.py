"""Devices, precision, memory, and places on GPUs and cores."""
