"""The storage layout, and the two Qdrant engines that hold it."""
