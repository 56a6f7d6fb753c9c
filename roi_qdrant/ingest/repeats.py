"""A file may be named several times in one run: by its folder, by its path, and by records."""

from collections import defaultdict
from collections.abc import Callable

from roi_qdrant.ingest.wanted import Wanted


class Repeats:
    """Each file is stored once, or once under each id that it is given."""

    def __init__(self, fail: Callable[[str, str], None]) -> None:
        self._fail = fail
        self._has_id: dict[str, bool] = {}  # the files of earlier rounds

    def merged(self, images: list[Wanted]) -> list[Wanted]:
        by_path: defaultdict[str | None, list[Wanted]] = defaultdict(list)
        for wanted in images:
            by_path[wanted.path].append(wanted)
        kept = by_path.pop(None, [])
        for path, same in by_path.items():
            assert path is not None
            some = same if len(same) == 1 and path not in self._has_id else self._merge(path, same)
            self._has_id.setdefault(path, bool(some) and some[0].id is not None)
            kept += some
        return kept

    def _merge(self, path: str, same: list[Wanted]) -> list[Wanted]:
        named, unnamed = [one for one in same if one.id is not None], [one for one in same if one.id is None]
        if path in self._has_id:
            described = any(one.metadata is not None or one.boxes is not None for one in unnamed)
            if described or (named and not self._has_id[path]):
                self._fail(
                    path, "it came earlier in this stream, so this record was not applied: give it once"
                )
                return []
            return named
        targets = named or unnamed[-1:]
        for target in targets:
            for other in reversed(unnamed):
                target.metadata = other.metadata if target.metadata is None else target.metadata
                target.boxes = other.boxes if target.boxes is None else target.boxes
                target.depth = max(target.depth, other.depth)
        return targets
