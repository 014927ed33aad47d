"""Bundled weights, and the code that trains and scores models."""
