"""Runs a model over a data set, and scores what it returns."""
