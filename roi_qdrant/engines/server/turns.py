"""Writers on any number of machines take turns, by Lamport's bakery algorithm.

Each posts a claim under a key of its own on one point, and then reads all claims. Qdrant acknowledges a write
once every active replica has it, so of two writers at least one sees the other. That needs no leader, no
shared clock and no right beyond writing points, and every request is safe to repeat.
"""

import json
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from uuid import uuid4

from roi_qdrant.engines.base import Json
from roi_qdrant.engines.server.control import Board, ControlPoint
from roi_qdrant.engines.server.remote import NotFoundError
from roi_qdrant.errors import StoreError, StoreUnreachableError

LEASE = 15.0
"""Seconds that a claim lasts unless it is renewed, and so the longest that a killed writer blocks others."""
_TRIES = 8
_TELL_AFTER = 2.0

log = logging.getLogger(__name__)


class Ticket(NamedTuple):
    number: int  # 0 while it is being drawn, and for a writer that found no queue
    renewals: int
    holder: str


class _Lapsed(Exception):
    """Others may have taken this claim for a dead writer's."""


class Turns:
    """For one thread at a time."""

    def __init__(self, control: ControlPoint, prepare: Callable[[], None]) -> None:
        """`prepare` sees to it that the control point exists."""
        self._control, self._prepare = control, prepare
        self._held: _Claim | None = None
        self._manifest: Json = {}
        self._left_behind: list[str] = []

    @property
    def held(self) -> bool:
        return self._held is not None

    def run[T](self, activity: str, action: Callable[[Json], T]) -> T:
        """Call `action` with the manifest while no one else writes, and again if the turn lapses midway."""
        if self._held:
            return action(self._manifest)
        for _ in range(_TRIES):
            claim = _Claim(self._control, activity)
            try:
                if board := claim.wait(self._left_behind):
                    self._held, self._manifest = claim, board.manifest
                    return action(board.manifest)
            except _Lapsed as lapse:
                if lapse.args[0] is not claim:
                    raise
            finally:
                self._held = None
                self._left_behind = [] if claim.withdraw(self._left_behind) else [claim.key]
            self._prepare()
        raise StoreUnreachableError("the server is too slow for a writer to keep its turn: try again later")

    def check(self) -> None:
        """Before each write: one that comes after the turn has lapsed could undo another writer's."""
        if self._held:
            self._held.check()

    def write_manifest(self, manifest: Json) -> None:
        self._control.write_manifest(manifest, self.check)
        self._manifest = manifest


class _Claim:
    def __init__(self, control: ControlPoint, activity: str) -> None:
        self._control, self.key = control, uuid4().hex
        self._ticket = Ticket(0, 0, f"{activity} (process {os.getpid()} on {socket.gethostname()})")
        self._renewed: float | None = None  # by the wall clock, which counts a laptop's sleep
        self._lapsed = False
        self._posting, self._ended = threading.Lock(), threading.Event()

    def wait(self, dead: list[str]) -> Board | None:
        """The board once this claim is first. None if the control point is absent, or another index's now."""
        try:
            self._post()
            threading.Thread(target=self._keep_alive, name="roi-qdrant-turn", daemon=True).start()
            return self._queue(dead)
        except NotFoundError:
            return None

    def _queue(self, dead: list[str]) -> Board | None:
        first = board = self._control.read()
        unchanged_since: dict[tuple[str, Ticket], float] = {}
        started = asked = time.monotonic()
        told = False
        while first and board and board.epoch == first.epoch and self.key in board.claims:
            self.check()
            rivals = {
                key: Ticket(*json.loads(text))
                for key, text in board.claims.items()
                if key != self.key and key not in dead
            }
            if rivals and not self._ticket.number:
                self._post(number=1 + max(ticket.number for ticket in rivals.values()))
            else:
                mine = self._ticket.number, self.key
                if not (ahead := sorted(one for key in rivals if (one := (rivals[key].number, key)) < mine)):
                    return board
                now = time.monotonic()
                unchanged_since = {one: unchanged_since.get(one, now) for one in rivals.items()}
                if expired := [key for (key, _), since in unchanged_since.items() if asked - since > LEASE]:
                    self._control.erase(expired)
                if now - started > _TELL_AFTER and not told:
                    log.warning("waiting for %s", rivals[ahead[0][1]].holder)
                    told = True
                time.sleep(min(0.01 + (now - started) / 10, 0.5))
            asked = time.monotonic()
            board = self._control.read()
        return None

    def check(self) -> None:
        # Half the lease is left for the request that follows.
        while not self._lapsed and self._age() > LEASE / 2:
            self._post()
        if self._lapsed:
            raise _Lapsed(self)

    def _age(self) -> float:
        return 0.0 if self._renewed is None else time.time() - self._renewed

    def _post(self, number: int = 0, *, once: bool = False) -> None:
        with self._posting:
            if not self._ended.is_set():
                old, sent = self._ticket, time.time()
                self._ticket = Ticket(number or old.number, old.renewals + 1, old.holder)
                self._control.post(self.key, json.dumps(self._ticket), once=once)
                self._lapsed |= self._age() > LEASE
                self._renewed = sent

    def _keep_alive(self) -> None:
        while not self._ended.wait(LEASE / 6):
            with suppress(StoreError):  # `check` notices
                self._post(once=True)

    def withdraw(self, others: list[str]) -> bool:
        """Whether the server confirmed it. If not, the claim expires."""
        self._ended.set()
        with self._posting, suppress(StoreError):
            self._control.erase([self.key, *others], once=sys.exception() is not None)
            return True
        return False
