"""A filter over our payloads, once it has been read and checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from roi_qdrant.engines.base import Json

_CLAUSES = ("must", "should", "must_not")


@dataclass(frozen=True)
class FieldTest:
    key: str
    kind: str  # as Qdrant names it: match, range, geo_radius, ...
    body: Any

    @property
    def json(self) -> Json:
        return {"key": self.key, self.kind: self.body}


@dataclass(frozen=True)
class Absence:
    key: str
    kind: Literal["is_empty", "is_null"]

    @property
    def json(self) -> Json:
        return {self.kind: {"key": self.key}}


@dataclass(frozen=True)
class Nested:
    """One object of the list under `key` must pass `filter`, whose keys start within that object."""

    key: str
    filter: Filter

    @property
    def prefix(self) -> str:
        return f"{self.key.removesuffix('[]')}[]."

    @property
    def json(self) -> Json:
        return {"nested": {"key": self.key, "filter": self.filter.json}}


@dataclass(frozen=True)
class PointTest:
    kind: str  # has_id, has_vector or slice
    body: Any

    @property
    def json(self) -> Json:
        return {self.kind: self.body}


Test = FieldTest | Absence | Nested | PointTest


@dataclass(frozen=True)
class Filter:
    must: tuple[Condition, ...] = ()
    should: tuple[Condition, ...] = ()
    must_not: tuple[Condition, ...] = ()
    min_should: tuple[Condition, ...] = ()
    min_count: int = 1

    @cached_property
    def json(self) -> Json:
        """As an engine takes it."""
        clauses: Json = {
            name: [one.json for one in some] for name in _CLAUSES if (some := getattr(self, name))
        }
        if self.min_should:
            conditions = [one.json for one in self.min_should]
            clauses["min_should"] = {"conditions": conditions, "min_count": self.min_count}
        return clauses

    def tests(self, negated: bool = False) -> Iterator[tuple[Test, bool]]:
        """Each, and whether an odd number of `must_not` lie above it."""
        for some, flips in ((self.must + self.should + self.min_should, False), (self.must_not, True)):
            for one in some:
                yield from (
                    one.tests(negated != flips) if isinstance(one, Filter) else [(one, negated != flips)]
                )

    def keys(self) -> Iterator[str]:
        """The whole key of each field that it reads, within `nested` too."""
        for test, _ in self.tests():
            if not isinstance(test, PointTest):
                yield test.key
            if isinstance(test, Nested):
                yield from (test.prefix + inner for inner in test.filter.keys())  # noqa: SIM118

    def conjuncts(self) -> list[Filter]:
        """Filters that together pass what this one passes, as many as can be told apart."""
        own = [part for one in self.must for part in _conjuncts(one)]
        others = [Filter(should=self.should), Filter(must_not=self.must_not)]
        others.append(Filter(min_should=self.min_should, min_count=self.min_count))
        return own + [one for one in others if one.json]

    def rewritten(self, change: Callable[[FieldTest, str], Condition], prefix: str = "") -> Filter:
        """`change` is given each test of a field, and that field's whole key."""

        def new(one: Condition) -> Condition:
            match one:
                case Filter():
                    return one.rewritten(change, prefix)
                case Nested():
                    return replace(one, filter=one.filter.rewritten(change, prefix + one.prefix))
                case FieldTest():
                    return change(one, prefix + one.key)
            return one

        return self._mapped(new)

    def with_ids_as(self, change: Callable[[PointTest], Condition]) -> Filter:
        """`change` is given each `has_id`."""

        def new(one: Condition) -> Condition:
            if isinstance(one, PointTest) and one.kind == "has_id":
                return change(one)
            return one.with_ids_as(change) if isinstance(one, Filter) else one

        return self._mapped(new)

    def _mapped(self, new: Callable[[Condition], Condition]) -> Filter:
        clauses: Json = {name: tuple(map(new, getattr(self, name))) for name in (*_CLAUSES, "min_should")}
        return replace(self, **clauses)

    @property
    def negates(self) -> bool:
        """Whether it has a condition that a misspelt value widens."""
        return any(negated != _asks_for_less(test) for test, negated in self.tests())


Condition = Test | Filter


def both(*filters: Filter | None) -> Filter | None:
    present = tuple(one for one in filters if one)
    return Filter(present) if len(present) > 1 else next(iter(present), None)


def as_wire(filter: Filter | None) -> Json | None:
    return filter.json if filter else None


def _conjuncts(condition: Condition) -> list[Filter]:
    return condition.conjuncts() if isinstance(condition, Filter) else [Filter((condition,))]


def _asks_for_less(test: Test) -> bool:
    match test:
        case Absence(kind="is_empty") | FieldTest(kind="is_empty", body=True):
            return True
    return isinstance(test, FieldTest) and test.kind == "match" and "except" in test.body
