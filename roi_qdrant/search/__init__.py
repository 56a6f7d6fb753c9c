"""Candidates from Qdrant, or from another system, ranked by their regions."""
