"""Beside the user's own collection: attach it, re-rank its results, and fuse its query with ours."""
