"""An audit of the user's own kind of model, and a comparison of defences for it."""
