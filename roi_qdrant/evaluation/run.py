"""Rank every image for every query, with each profile, and measure the rankings."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.evaluation.in_memory import InMemory
from roi_qdrant.evaluation.labelled import LabelledSet, Phrase, Question
from roi_qdrant.evaluation.measures import is_located, measure, precision_curve
from roi_qdrant.evaluation.report import Answer, Decision, Evaluation, Outcome, Result
from roi_qdrant.images.names import printable
from roi_qdrant.ingest.pool import extract_all
from roi_qdrant.models import Box, Query
from roi_qdrant.profiles import DEFAULT_PROFILE, Part, Wanted, resolve_parts
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.progress import Progress, progress_bar
from roi_qdrant.search.options import check_number
from roi_qdrant.search.pipeline import Ranking, Search
from roi_qdrant.search.scoring import Intent
from roi_qdrant.store.schema import Encoded


@dataclass
class _Described:
    images: dict[str, Encoded] = field(default_factory=dict)
    queries: dict[Question, Query] = field(default_factory=dict)  # those that are not one of `images` whole
    failed: dict[str, str] = field(default_factory=dict)


def evaluate(
    labelled: LabelledSet,
    profiles: Iterable[Wanted] = (DEFAULT_PROFILE,),
    *,
    k: int = 20,
    precision: float = 0.9,
    max_queries: int = 1000,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Evaluation:
    """Measure each profile on the same images and queries. Nothing is written, and no store is needed."""
    profiles = [profiles] if isinstance(profiles, str | Part) else profiles
    named = {_name(profile): resolve_parts(profile) for profile in profiles}
    if not named or k < 1 or max_queries < 1:
        raise InputError("an evaluation needs a profile, and k and max_queries of 1 or more")
    check_number("precision", precision)
    asked = labelled.sample(max_queries)
    for name, parts in named.items():
        if parts.reader_of_words is None and any(isinstance(query, Phrase) for query in asked.queries):
            raise InputError(f"the profile {name!r} cannot be asked in words: write {name}+words")
    extractors = {_extraction_key(profile): profile for profile in named.values()}
    with progress_bar(progress) as report:
        described = {key: _describe(profile, asked, workers, report) for key, profile in extractors.items()}
        failed = {path: reason for each in described.values() for path, reason in each.failed.items()}
        final = asked.without(failed)
        answerable = final.answerable()
        results = {
            name: _result(profile, final, described[_extraction_key(profile)], k, precision, report)
            for name, profile in named.items()
        }
    return Evaluation(
        k=k,
        precision=precision,
        images=len(final.paths),
        queries=dict(Counter(query.label for query in answerable)),
        unanswerable=len(final.queries) - len(answerable),
        results=results,
        failed=dict(sorted(final.failed.items())),
    )


def _name(profile: Wanted) -> str:
    if not isinstance(profile, Part):
        return profile if isinstance(profile, str) else "+".join(map(_name, profile))
    settings = ",".join(f"{key}={value}" for key, value in profile.model_dump(exclude_defaults=True).items())
    return f"{profile.name}:{settings}" if settings else profile.name


def _extraction_key(parts: Parts) -> Hashable:
    """Equal for profiles that give the same features."""
    return tuple((type(part), repr(part.stored_parameters())) for part in parts.all)


def _counted[T](items: Iterable[T], total: int, stage: str, report: Progress) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        report(stage, done, total)


def _describe(profile: Parts, labelled: LabelledSet, workers: int | None, report: Progress) -> _Described:
    """Queries go first, so that a bad box is refused before the long part."""
    profile.identities()
    described, paths = _Described(), set(labelled.paths)
    queries = [one for one in labelled.queries if isinstance(one, Phrase) or one.box or one.path not in paths]
    for query in _counted(queries, len(queries), f"Describing queries: {profile.name}", report):
        name = query.text if isinstance(query, Phrase) else query.path
        try:
            described.queries[query] = (
                profile.describe_words(name)
                if isinstance(query, Phrase)
                else profile.describe(name, query.box)
            )
        except ImageError as error:
            described.failed[name] = error.reason
        except InputError as error:
            raise InputError(printable(f"{name}: {error}")) from None
    outcomes = extract_all(profile, labelled.paths, workers)
    for path, outcome in _counted(outcomes, len(paths), f"Describing images: {profile.name}", report):
        if isinstance(outcome, ImageError):
            described.failed[path] = outcome.reason
        else:
            described.images[path] = outcome
    return described


def _result(
    profile: Parts, labelled: LabelledSet, described: _Described, k: int, precision: float, report: Progress
) -> Result:
    source = InMemory(profile, [described.images[path] for path in labelled.paths])
    positions = {path: position for position, path in enumerate(labelled.paths)}
    members = {
        label: {positions[path]: boxes for path, boxes in images.items()}
        for label, images in labelled.members().items()
    }
    has_boxes = any(example.box for example in labelled.truth)
    answers, outcomes, verifies = [], [], False
    for asked in _counted(labelled.queries, len(labelled.queries), f"Ranking: {profile.name}", report):
        own = positions.get(asked.path or "", -1)
        search = Search(profile, Intent((described.queries.get(asked) or source.query(own),)))
        ranking = search.run(source, 1)
        assert ranking
        truth = members.get(asked.label, {})
        relevant = np.zeros(len(positions), bool)
        relevant[list(truth)] = True
        # Among equal scores the wrong images come first, so that the order of files earns nothing.
        order = np.lexsort((relevant, -ranking.scores))
        order = order[order != own]
        if not len(order):
            continue
        ranks, first = np.flatnonzero(relevant[order]) + 1, int(order[0])
        verified = first in ranking.verdicts and ranking.verdicts[first].verified
        outcomes.append(Outcome(len(ranks) > 0, float(ranking.scores[first]), first in truth, verified))
        verifies |= bool(search.judges)
        if len(ranks):
            located = {"located": _located(ranking, order[:k].tolist(), truth)} if has_boxes else {}
            answers.append(
                Answer(asked.label, measure(ranks, len(order), k) | located, precision_curve(ranks))
            )
    return Result.of(answers, Decision.of(outcomes, precision, verifies))


def _located(ranking: Ranking, images: list[int], truth: Mapping[int, list[Box]]) -> float:
    pairs = zip(images, ranking.boxes(images), strict=True)
    return sum(is_located(np.array(box), truth.get(image, ())) for image, box in pairs) / len(images)
