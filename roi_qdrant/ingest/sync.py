"""One run that writes to an index: plan each round, extract what changed, write as results arrive."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from roi_qdrant.batching import batched
from roi_qdrant.dates import now
from roi_qdrant.errors import ImageError
from roi_qdrant.ids import Key, key_of
from roi_qdrant.ingest.extraction import Done, Task
from roi_qdrant.ingest.pages import page_id, put_files, update_files, with_pages
from roi_qdrant.ingest.plan import Planner, Step
from roi_qdrant.ingest.pool import Workers, run_jobs
from roi_qdrant.ingest.report import Failure, IngestReport
from roi_qdrant.ingest.wanted import UNDATED, Wanted
from roi_qdrant.models import ImageId
from roi_qdrant.profiles.library import Library
from roi_qdrant.progress import Progress
from roi_qdrant.store.records import Absence, StoredImage

_WRITE_IMAGES, _WRITE_SECONDS = 32, 1.0
_MANY = 5000


@dataclass
class Round:
    """Images that are compared with the store together, and the records at or near their paths."""

    images: list[Wanted]
    nearby: list[StoredImage] = field(default_factory=list)


class Sync:
    """The caller holds the store's write lock."""

    def __init__(self, library: Library, workers: Workers, progress: Progress, prune: bool = False) -> None:
        self.library, self.store = library, library.store
        self.report, self.progress = IngestReport(), progress
        self.expected: int | None = None  # how many images are coming, if the rounds cannot tell
        self._workers, self._prune = workers, prune
        self._planner = Planner(self.store, progress, self.fail)
        self.disk = self._planner.disk
        self._named: set[Key] = set()
        self._lost: list[StoredImage] = []
        self._unwritten: list[tuple[Step, Done]] = []
        self._planned = self._extracted = 0

    def run(self, rounds: Iterable[Round], before_writing: Callable[[], None] = lambda: None) -> None:
        """`before_writing` is called once the first round has been found in order."""
        parts, written_at = self.library.parts, time.monotonic()
        try:
            for step, outcome in run_jobs(self._workers, parts, self._jobs(rounds, before_writing)):
                if isinstance(outcome, ImageError):
                    self._fail(step, outcome.reason)
                else:
                    self._unwritten.append((step, outcome))
                self._extracted += 1
                if len(self._unwritten) >= _WRITE_IMAGES or time.monotonic() - written_at > _WRITE_SECONDS:
                    self._write()
                    self.store.optimize(midway=True)
                    written_at = time.monotonic()
                self._tell()
        except BaseException:
            self._workers.close()
            raise
        finally:
            self._write()

    def fail(self, name: str | ImageId, reason: str) -> None:
        self.report.failed.append(Failure(str(name), reason))

    def keep(self, record: StoredImage, hidden: bool) -> None:
        """Keep a record though no round names it."""
        self._planner.claimed.add(record.key)
        self._hide([record] if hidden else [], "unreadable")

    def lose(self, record: StoredImage) -> None:
        """Its image is gone, so `finish` hides or prunes it."""
        self._lost.append(record)

    def is_claimed(self, record: StoredImage) -> bool:
        return record.key in self._planner.claimed

    def finish(
        self,
        gone: Iterable[StoredImage] = (),
        unreachable: Iterable[StoredImage] = (),
        deleted: Iterable[StoredImage] | None = None,
    ) -> IngestReport:
        """Hide or prune the records whose image is absent, and have the search graphs brought up to date.

        A run over a few chosen records names those that go for good as `deleted`. It scans nothing.
        """
        away = self._unclaimed([*unreachable, *self._planner.left_behind])
        gone = self._unclaimed([*gone, *self._lost, *self._planner.displaced])
        lost = {record.key for record in gone}
        doomed = self._unclaimed(record for record in deleted or () if record.key not in lost)
        self.report.missing += _images([*gone, *away, *doomed])
        self._hide([one for one in away if not one.missing], "unreachable")
        if self._prune:
            doomed += gone
        else:
            self._hide(gone, "gone")
        self.store.delete(with_pages(self.store, doomed))
        self.report.pruned = _images(doomed)
        if self._prune and deleted is None:
            self.store.sweep_regions()
        if self._extracted > _MANY:
            self._workers.close()  # their memory is better spent on the graph
        self.store.optimize()
        self.report.failed.sort()
        self.report.new_ids.sort(key=lambda id: (isinstance(id, str), id))
        return self.report

    def _unclaimed(self, records: Iterable[StoredImage]) -> list[StoredImage]:
        return [*{record.key: record for record in records if not self.is_claimed(record)}.values()]

    def _hide(self, records: list[StoredImage], absence: Absence) -> None:
        update_files(self.store, [(one, replace(one, missing=True, absence=absence)) for one in records])

    def _jobs(
        self, rounds: Iterable[Round], before_writing: Callable[[], None]
    ) -> Iterator[tuple[Step, Task]]:
        planned = map(self._plan, rounds)
        first = [*islice(planned, 1)]
        before_writing()
        for steps, superseded in chain(first, planned):
            self.store.delete(with_pages(self.store, superseded))
            self._settle([step for step in steps if not step.needs_extraction])
            pending = [step for step in steps if step.needs_extraction]
            if pending:
                self.library.extractor  # noqa: B018 - fetches the model once, before the workers all try
                self._planned += len(pending)
                self._tell()
            for step in pending:
                wanted = step.wanted
                yield step, Task(wanted.source, step.record().boxes, not wanted.host, wanted.earlier)

    def _plan(self, round: Round) -> tuple[list[Step], list[StoredImage]]:
        images = filter(self._first_of_its_id, self._planner.name_by_content(round.images))
        return self._planner.plan([*images], round.nearby, self._prune)

    def _first_of_its_id(self, wanted: Wanted) -> bool:
        if wanted.id is None:
            return True
        key = key_of(wanted.id)
        if key not in self._named:
            self._named.add(key)
            return True
        if wanted.auto_id:  # the same pixels and metadata again
            self.report.unchanged += 1
        else:
            self.fail(
                wanted.shown_path or wanted.id, f"the id {wanted.id!r} was already given to another image"
            )
        return False

    def _settle(self, steps: list[Step]) -> None:
        """Steps whose features are already stored."""
        for some in batched(steps, 1000):
            changes = [(step.old, step.record()) for step in some if step.old]
            update_files(self.store, changes)
            self._delete_replaced(some)
            same = _images(
                old
                for old, new in changes
                if (old.path, old.metadata, old.missing) == (new.path, new.metadata, False)
            )
            self.report.unchanged += same
            self.report.updated += _images(old for old, _ in changes) - same

    def _fail(self, step: Step, reason: str) -> None:
        record = step.record()
        self.fail(record.path or record.id, reason)
        # Its features are of pixels that are no longer there, and an attached point's payload may be stale.
        if (old := step.old) and (
            old.host or (old.path and old.path == record.path and not step.has_content)
        ):
            self._hide([old], "unreadable")

    def _write(self) -> None:
        if results := self._unwritten:
            files, new_ids, moment = [], [], now()
            for step, done in results:
                record = replace(step.record(), hash=done.hash)
                if record.added == UNDATED:
                    record = replace(record, added=moment)
                    new_ids += [record.id if n == 1 else page_id(record, n) for n in done.extractions]
                files.append((record, done.extractions, done.pages))
            put_files(self.store, files, based_on=[step.old for step, _ in results if step.old])
            self.report.new_ids += new_ids
            self._delete_replaced(step for step, _ in results)
            self._unwritten = []
            for step, done in results:
                for reason in done.failures:
                    self.fail(step.wanted.shown_path or step.record().id, reason)
                if step.old or step.replaces:
                    self.report.updated += len(done.extractions)
                else:
                    self.report.added += len(done.extractions)

    def _delete_replaced(self, steps: Iterable[Step]) -> None:
        self.store.delete(with_pages(self.store, (record for step in steps for record in step.replaces)))

    def _tell(self) -> None:
        remaining = (self.expected or 0) - self.report.unchanged
        self.progress("Indexing", self._extracted, max(self._planned, remaining))


def _images(files: Iterable[StoredImage]) -> int:
    return sum(record.pages or 1 for record in files)
