"""The studies. `registry.py` lists them."""
