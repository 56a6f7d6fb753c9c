"""One run that writes to an index: plan each round, extract what changed, write as results arrive."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from roi_qdrant.batching import batched
from roi_qdrant.errors import ImageError
from roi_qdrant.ingest.extraction import Done, Task
from roi_qdrant.ingest.plan import Planner, Step
from roi_qdrant.ingest.pool import Workers, run_jobs
from roi_qdrant.ingest.report import Failure, IngestReport
from roi_qdrant.ingest.wanted import Wanted
from roi_qdrant.models import ImageId
from roi_qdrant.progress import Progress
from roi_qdrant.store.ids import Key, key_of
from roi_qdrant.store.layout import Store
from roi_qdrant.store.records import StoredImage

_WRITE_IMAGES, _WRITE_SECONDS = 32, 1.0
_MANY = 5000


@dataclass
class Round:
    """Images that are compared with the store together."""

    images: list[Wanted]
    at_paths: list[StoredImage] = field(default_factory=list)


class Sync:
    """The caller holds the store's write lock."""

    def __init__(self, store: Store, workers: Workers, progress: Progress) -> None:
        self.store, self.report = store, IngestReport()
        self.expected: int | None = None  # how many images are coming, if the rounds cannot tell
        self._workers, self._progress = workers, progress
        self._planner = Planner(store, progress)
        self._named: set[Key] = set()
        self._unwritten: list[tuple[Step, Done]] = []
        self._planned = self._extracted = 0

    def run(self, rounds: Iterable[Round]) -> None:
        profile, written_at = self.store.profile, time.monotonic()
        try:
            for step, outcome in run_jobs(self._workers, profile, self._jobs(rounds)):
                if isinstance(outcome, ImageError):
                    self._fail(step, outcome.reason)
                else:
                    self._unwritten.append((step, outcome))
                self._extracted += 1
                if len(self._unwritten) >= _WRITE_IMAGES or time.monotonic() - written_at > _WRITE_SECONDS:
                    self._write()
                    self.store.engine.optimize(midway=True)
                    written_at = time.monotonic()
                self._tell()
        except BaseException:
            self._workers.close()
            raise
        finally:
            self._write()

    def fail(self, name: str | ImageId, reason: str) -> None:
        self.report.failed.append(Failure(str(name), reason))

    def keep(self, record: StoredImage) -> None:
        """Leave a record as it is, though no round names it."""
        self._planner.claimed.add(record.key)

    def is_claimed(self, record: StoredImage) -> bool:
        return record.key in self._planner.claimed

    def finish(self, gone: Iterable[StoredImage] = (), *, prune: bool = False) -> IngestReport:
        """Hide or delete the records whose image is gone, and have the search graphs brought up to date."""
        displaced = [record for record in self._planner.displaced if not self.is_claimed(record)]
        missing = [*{record.key: record for record in (*gone, *displaced)}.values()]
        self.report.missing += len(missing)
        if prune:
            self.store.delete(missing)
            self.store.sweep_regions()
            self.report.pruned = len(missing)
        else:
            self.store.update([(record, replace(record, missing=True)) for record in missing])
        if self._extracted > _MANY:
            self._workers.close()  # their memory is better spent on the graph
        self.store.engine.optimize()
        self.report.failed.sort()
        return self.report

    def _jobs(self, rounds: Iterable[Round]) -> Iterator[tuple[Step, Task]]:
        for images in rounds:
            steps = self._planner.plan([*filter(self._first_of_its_id, images.images)], images.at_paths)
            self._settle([step for step in steps if not step.needs_extraction])
            pending = [step for step in steps if step.needs_extraction]
            if pending:
                self.store.extractor  # noqa: B018 - fetches the model once, before the workers all try
                self._planned += len(pending)
                self._tell()
            yield from ((step, Task(step.wanted.source, step.record().boxes)) for step in pending)

    def _first_of_its_id(self, wanted: Wanted) -> bool:
        if wanted.id is None:
            return True
        key = key_of(wanted.id)
        if key not in self._named:
            self._named.add(key)
            return True
        if wanted.auto_id:  # the same pixels again
            self.report.unchanged += 1
        else:
            self.fail(wanted.path or wanted.id, f"the id {wanted.id!r} was already given to another image")
        return False

    def _settle(self, steps: list[Step]) -> None:
        """Steps whose features are already stored."""
        for some in batched(steps, 1000):
            changes = [(step.old, step.record()) for step in some if step.old]
            self.store.update(changes)
            self.store.delete([record for step in some for record in step.replaces])
            same = sum(
                (old.path, old.metadata, old.missing) == (new.path, new.metadata, False)
                for old, new in changes
            )
            self.report.unchanged += same
            self.report.updated += len(changes) - same

    def _fail(self, step: Step, reason: str) -> None:
        record = step.record()
        self.fail(record.path or record.id, reason)
        # Its features are of pixels that are no longer there.
        if step.old and step.old.path and step.old.path == record.path and not step.has_content:
            self.store.update([(step.old, replace(step.old, missing=True))])

    def _write(self) -> None:
        if results := self._unwritten:
            self.store.put(
                [(replace(step.record(), hash=done.hash), done.extraction) for step, done in results]
            )
            self.store.delete([record for step, _ in results for record in step.replaces])
            self._unwritten = []
            added = sum(step.old is None and not step.replaces for step, _ in results)
            self.report.added += added
            self.report.updated += len(results) - added

    def _tell(self) -> None:
        remaining = (self.expected or 0) - self.report.unchanged
        self._progress("Indexing", self._extracted, max(self._planned, remaining))
