"""Rank every image for every query, with each profile, and measure the rankings."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from roi_qdrant.errors import ImageError, InputError
from roi_qdrant.evaluation.in_memory import InMemory
from roi_qdrant.evaluation.labelled import Example, LabelledSet
from roi_qdrant.evaluation.measures import is_located, measure, precision_curve
from roi_qdrant.evaluation.report import Answer, Evaluation, Result
from roi_qdrant.images.names import printable
from roi_qdrant.ingest.pool import extract_all
from roi_qdrant.models import Query
from roi_qdrant.profiles import DEFAULT_PROFILE, Part, Wanted, resolve_parts
from roi_qdrant.profiles.parts import Parts
from roi_qdrant.progress import Progress, progress_bar
from roi_qdrant.search.pipeline import Search
from roi_qdrant.search.scoring import Intent
from roi_qdrant.store.schema import Encoded

T = TypeVar("T")


@dataclass
class _Described:
    images: dict[str, Encoded] = field(default_factory=dict)
    queries: dict[Example, Query] = field(default_factory=dict)  # those that are not one of `images` whole
    failed: dict[str, str] = field(default_factory=dict)


def evaluate(
    labelled: LabelledSet,
    profiles: Iterable[Wanted] = (DEFAULT_PROFILE,),
    *,
    k: int = 20,
    max_queries: int = 1000,
    workers: int | None = None,
    progress: bool | Progress = False,
) -> Evaluation:
    """Measure each profile on the same images and queries. Nothing is written, and no store is needed."""
    profiles = [profiles] if isinstance(profiles, str | Part) else profiles
    named = {_name(profile): resolve_parts(profile) for profile in profiles}
    if not named or k < 1 or max_queries < 1:
        raise InputError("an evaluation needs a profile, and k and max_queries of 1 or more")
    asked = labelled.answerable().sample(max_queries)
    extractors = {_extraction_key(profile): profile for profile in named.values()}
    with progress_bar(progress) as report:
        described = {key: _describe(profile, asked, workers, report) for key, profile in extractors.items()}
        failed = {path: reason for each in described.values() for path, reason in each.failed.items()}
        final = asked.without(failed).answerable()
        results = {
            name: _result(profile, final, described[_extraction_key(profile)], k, report)
            for name, profile in named.items()
        }
    return Evaluation(
        k=k,
        images=len(final.paths),
        queries=dict(Counter(query.label for query in final.queries)),
        unanswerable=final.unanswerable,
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


def _counted(items: Iterable[T], total: int, stage: str, report: Progress) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        report(stage, done, total)


def _describe(profile: Parts, labelled: LabelledSet, workers: int | None, report: Progress) -> _Described:
    """Queries go first, so that a bad box is refused before the long part."""
    profile.identities()
    described, paths = _Described(), set(labelled.paths)
    queries = [query for query in labelled.queries if query.box or query.path not in paths]
    for query in _counted(queries, len(queries), f"Describing queries: {profile.name}", report):
        try:
            described.queries[query] = profile.describe(query.path, query.box)
        except ImageError as error:
            described.failed[query.path] = error.reason
        except InputError as error:
            raise InputError(printable(f"{query.path}: {error}")) from None
    outcomes = extract_all(profile, labelled.paths, workers)
    for path, outcome in _counted(outcomes, len(paths), f"Describing images: {profile.name}", report):
        if isinstance(outcome, ImageError):
            described.failed[path] = outcome.reason
        else:
            described.images[path] = outcome
    return described


def _result(profile: Parts, labelled: LabelledSet, described: _Described, k: int, report: Progress) -> Result:
    source = InMemory(profile, [described.images[path] for path in labelled.paths])
    positions = {path: position for position, path in enumerate(labelled.paths)}
    members = {
        label: {positions[path]: boxes for path, boxes in images.items()}
        for label, images in labelled.members().items()
    }
    has_boxes = any(example.box for example in labelled.truth)
    answers = []
    for example in _counted(labelled.queries, len(labelled.queries), f"Ranking: {profile.name}", report):
        query = described.queries.get(example) or source.query(positions[example.path])
        ranking = Search(profile, Intent((query,))).run(source, 1)
        assert ranking
        truth = members[example.label]
        relevant = np.zeros(len(positions), bool)
        relevant[list(truth)] = True
        # Among equal scores the wrong images come first, so that the order of files earns nothing.
        order = np.lexsort((relevant, -ranking.scores))
        order = order[order != positions.get(example.path, -1)]
        ranks = np.flatnonzero(relevant[order]) + 1
        figures = measure(ranks, len(order), k)
        if has_boxes:
            first = order[:k]
            boxes = ranking.boxes(first.tolist())
            located = sum(
                is_located(np.array(box), truth.get(image, ()))
                for image, box in zip(first, boxes, strict=True)
            )
            figures["located"] = located / len(first)
        answers.append(Answer(example.label, figures, precision_curve(ranks)))
    return Result.of(answers)
