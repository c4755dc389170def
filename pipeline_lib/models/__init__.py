"""Classifiers of images and of tables: how they are built, trained, stored and queried."""
