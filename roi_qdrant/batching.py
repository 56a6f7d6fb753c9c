"""Cut a stream into lists."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice


def batched[T](items: Iterable[T], size: int) -> Iterator[list[T]]:
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch


def batched_by_weight[T](
    items: Iterable[T], weigh: Callable[[T], int], limit: int, size: int | None
) -> Iterator[list[T]]:
    """At most `size` items and `limit` in weight a list. An item heavier than that goes alone."""
    batch: list[T] = []
    total = 0
    for item in items:
        weight = weigh(item)
        if batch and (total + weight > limit or len(batch) == size):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += weight
    if batch:
        yield batch
