"""Image classifiers: how they are built, trained, checked and made fast."""
