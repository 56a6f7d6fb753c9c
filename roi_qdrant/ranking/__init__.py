"""Scores and their fusion, in pure NumPy."""
