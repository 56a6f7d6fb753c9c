"""Region-aware image search for Qdrant."""
