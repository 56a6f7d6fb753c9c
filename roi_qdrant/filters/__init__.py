"""Qdrant's filter language, and `where` conditions."""
