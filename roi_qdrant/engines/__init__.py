"""Points and vectors in Qdrant, embedded or on a server. An engine knows nothing of what a payload holds."""
