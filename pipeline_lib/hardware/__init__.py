"""Devices, precision, memory and places on GPUs."""
