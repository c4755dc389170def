"""The built-in networks with fewer passes over a GPU's memory, through Triton kernels."""
