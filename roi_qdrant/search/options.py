"""The settings of a search. Each is declared here once, and reaches every interface from here."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args, get_origin

from roi_qdrant.errors import InputError

Call = Literal["search", "rerank", "hybrid"]

MAX_LIMIT = 10_000
MAX_TEXT = 10_000


class Declared(NamedTuple):
    help: str
    calls: tuple[Call, ...] = ("search",)
    bounds: tuple[float, float] | None = None
    is_fine: bool = True  # shown apart from the main options in the command's help
    is_served: bool = True
    name: str = ""
    type: Any = None
    default: Any = None


def _option(default: Any, help: str, **settings: Any) -> Any:
    return field(default=default, metadata={"declared": Declared(help, **settings)})


_BLENDS = ("rerank", "hybrid")
_ALL = ("search", *_BLENDS)


@dataclass(frozen=True)
class Options:
    text: str | None = _option(None, "Words to look for in the metadata.", is_fine=False)
    text_share: float = _option(0.5, "The text's share of the score.", bounds=(0, 1))
    min_score: float = _option(
        0.0, "Leave out hits below this score; in a blend, our own.", calls=_ALL, bounds=(0, 1)
    )
    group_by: str | None = _option(
        None, "Give the best hit for each value of this field.", calls=_ALL, is_fine=False
    )
    fold_copies: bool = _option(False, "Give copies of one photo as one hit.")
    candidates: int | None = _option(None, "How deep to look in Qdrant.", bounds=(1, MAX_LIMIT))
    exact: bool = _option(False, "Score every image.", is_served=False)
    verify: Literal["auto", "only", "off"] = _option(
        "auto",
        "With the part `keypoints`: verified hits first, only those, or no verification.",
        calls=_ALL,
        is_fine=False,
    )
    share: float | None = _option(
        None, "Our share of the blend; unset, the profile's own.", calls=_BLENDS, bounds=(0, 1), is_fine=False
    )
    fusion: Literal["weighted", "rrf"] = _option("weighted", "Blend scores, or ranks.", calls=_BLENDS)
    scores: Literal["auto", "similarity", "distance", "rank"] = _option(
        "auto", "What the other system's scores are.", calls=("rerank",)
    )

    def __post_init__(self) -> None:
        for option in _DECLARED:
            if (value := getattr(self, option.name)) is not option.default:
                _check(option, value)

    @property
    def verifies(self) -> bool:
        return self.verify != "off"

    @classmethod
    def of(cls, call: Call, given: Mapping[str, Any]) -> Options:
        if given and (unknown := given.keys() - {option.name for option in declared(call)}):
            raise TypeError(f"{call}() got an unexpected keyword argument {min(unknown)!r}")
        return cls(**given)


_DECLARED = [
    one.metadata["declared"]._replace(name=one.name, type=one.type, default=one.default)
    for one in fields(Options)
]


def declared(call: Call) -> Sequence[Declared]:
    return [option for option in _DECLARED if call in option.calls]


def with_options[F: Callable[..., Any]](
    call: Call, annotate: Callable[[Declared], Any] = lambda one: one.type
) -> Callable[[F], F]:
    """Show a call's options, by name, in the signature of a function that takes them as `**options`."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        *own, rest = signature.parameters.values()
        named = [
            inspect.Parameter(
                one.name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=annotate(one)
            )
            for one in declared(call)
        ]
        others = [] if rest.name == "options" else [rest]
        function.__signature__ = signature.replace(parameters=[*own, *named, *others])  # type: ignore[attr-defined]
        return function

    return decorate


def _check(option: Declared, value: Any) -> None:
    kinds = get_args(option.type) or (option.type,)
    if get_origin(option.type) is Literal and value not in kinds:
        raise InputError(f"{option.name} must be one of {', '.join(kinds)}, not {value!r:.60}")
    if option.bounds:
        check_number(option.name, value, *option.bounds, whole=int in kinds)
    if str in kinds and not (isinstance(value, str) and len(value) <= MAX_TEXT):
        raise InputError(f"the {option.name} of a query is a string of up to {MAX_TEXT:,} characters")


def check_number(name: str, value: Any, least: float = 0, most: float = 1, *, whole: bool = False) -> None:
    is_number = (
        isinstance(value, Integral) and not isinstance(value, bool) if whole else isinstance(value, Real)
    )
    if not (is_number and least <= value <= most):
        raise InputError(f"{name} must be a {'whole ' * whole}number from {least} to {most:,}, not {value!r}")


def check_count(name: str, value: Any) -> None:
    check_number(name, value, 1, MAX_LIMIT, whole=True)
