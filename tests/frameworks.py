"""Import before any framework: none may report to its makers from a test."""

import os

os.environ.update(HAYSTACK_TELEMETRY_ENABLED="False", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

COUNT = 5
NAMES = [f"{n:03}.jpg" for n in range(COUNT)]
NEAR_FIRST = [1.0, 0.0]


def vector_of(name):
    """The host's opinion: photos in the order of their names, whatever they show."""
    return [1.0, int(name[:3]) / 4] if name in NAMES else NEAR_FIRST
