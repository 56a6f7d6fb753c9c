"""The algorithms that two parts of a profile share."""
