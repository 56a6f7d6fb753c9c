"""The engine for a Qdrant server or cluster, through `qdrant-client`."""
