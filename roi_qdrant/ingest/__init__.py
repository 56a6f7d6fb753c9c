"""Bring an index into step with folders, records, or someone else's collection."""
