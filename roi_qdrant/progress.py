"""Telling how far a long job has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

Progress = Callable[[str, int, int | None], None]
"""Called with what is being done, how many are done, and how many there are, if known."""

_LOG_SECONDS = 10


def no_progress(stage: str, done: int, total: int | None) -> None:
    pass


@contextmanager
def progress_bar(wanted: bool | Progress = True) -> Iterator[Progress]:
    """A bar with rate and time left on standard error. In a log file, a line now and then."""
    if not isinstance(wanted, bool):
        yield wanted
    elif not wanted:
        yield no_progress
    else:
        with ExitStack() as stack:
            yield _Bar(stack)


class _Bar:
    """Rich is loaded at the first report, so that a job with nothing to do does not wait for it."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._display: Any = None
        self._stage, self._task = "", None
        self._drawn_at = self._logged_at = monotonic()

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        now = monotonic()
        if stage == self._stage and done != total and now - self._drawn_at < 0.1:
            return
        self._drawn_at = now
        display = self._display = self._display or self._stack.enter_context(_display())
        if stage != self._stage:
            if self._task is not None:
                display.remove_task(self._task)
            self._stage, self._task = stage, display.add_task(stage, total=total, rate="")
        speed = display.tasks[-1].speed
        display.update(self._task, completed=done, total=total, rate=f"{speed:,.1f}/s" if speed else "")
        if not display.console.is_interactive and now - self._logged_at > _LOG_SECONDS:
            self._logged_at = now
            display.console.print(display.get_renderable())


def _display() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(file=sys.stderr, force_jupyter=False),
        redirect_stdout=False,
        refresh_per_second=4,
    )
