"""Forms turned into calls of `ImageIndex`. Everything here blocks, and runs on a worker thread."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fastapi import HTTPException, UploadFile

from roi_qdrant.errors import InputError, StoreError, UnknownImageError
from roi_qdrant.images.decode import Page
from roi_qdrant.index.reading import Reading
from roi_qdrant.ingest.extraction import content_hash
from roi_qdrant.models import Array, Box, Weights
from roi_qdrant.search.examples import Crop, Example, Stored, Words
from roi_qdrant.search.hits import Hit
from roi_qdrant.search.scoring import RegionFilter
from roi_qdrant.store.records import StoredImage
from roi_qdrant.web import answers, forms
from roi_qdrant.web.access import callers_index, callers_scope
from roi_qdrant.web.pictures import read_uploads, to_jpeg
from roi_qdrant.web.settings import Settings


class Reader:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @property
    def _index(self) -> Reading:
        return callers_index()

    def info(self) -> answers.Info:
        writable, reads_words = self._settings.uploads is not None, self._index.reads_words
        return answers.Info(**vars(self._index.info()), writable=writable, reads_words=reads_words)

    def search(self, form: forms.SearchForm) -> answers.Hits:
        with self._filtering(form):
            hits = self._index.search(
                **self._comparison(form),
                filter=form.filter,
                where=form.where,
                regions=RegionFilter(form.min_area, form.within) if form.min_area or form.within else None,
                **forms.options_in(form, "search"),
            )
        return _hits(hits, form.explain)

    def search_objects(self, form: forms.ObjectsForm) -> answers.Objects:
        if (form.image is None) == (form.id is None):
            raise InputError("give one image or one stored id")
        with self._filtering(form):
            found = self._index.search_objects(
                self.read([form.image])[0] if form.image else Stored(form.id or ""),
                form.limit,
                form.filter,
                where=form.where,
                max_objects=form.max_objects,
                **forms.options_in(form, "search"),
            )
        return answers.Objects(
            objects=[answers.ObjectHits(box=box, hits=_hits(hits, form.explain).hits) for box, hits in found]
        )

    def duplicates(self, form: forms.DuplicatesForm) -> answers.Duplicates:
        contents = self.read(form.image)
        with self._filtering(form):
            groups = self._index.duplicates(contents or None, form.filter, where=form.where, workers=0)
        places = {content_hash(content): place for place, content in enumerate(contents)}
        members = [
            [one.as_json() | ({"upload": places[one.hash]} if one.id is None else {}) for one in group]
            for group in groups
        ]
        return answers.Duplicates.model_validate({"groups": members})

    def rerank(self, form: forms.RerankForm) -> answers.Hits:
        hits = self._index.rerank(
            **self._comparison(form),
            candidates=[(candidate.id, candidate.score) for candidate in form.candidates],
            **forms.options_in(form, "rerank"),
        )
        return _hits(hits, form.explain)

    def hybrid(self, form: forms.HybridForm) -> answers.Hits:
        from roi_qdrant.web.host_query import hybrid_arguments

        if not self._settings.allow_hybrid:
            raise HTTPException(403, "this service does not query a collection: start it with --allow-hybrid")
        hits = self._index.hybrid(
            **hybrid_arguments(form.query, is_bound=callers_scope() is not None),
            **self._comparison(form),
            client=self._settings.source,
            **forms.options_in(form, "hybrid"),
        )
        return _hits(hits, form.explain)

    def features(self, form: forms.FeaturesForm) -> answers.Features:
        if len(form.image) + len(form.id) != 1:
            raise InputError("give one image or one stored id")
        (example,) = _examples(self.read(form.image), form.id, form.box)
        features = self._index.describe(example).features

        def listed(vector: Array) -> list[float] | None:
            return vector.tolist() if form.vectors else None

        regions = [answers.Region(**vars(one) | {"vector": listed(one.vector)}) for one in features.regions]
        return answers.Features(size=features.size, vector=listed(features.vector), regions=regions)

    def images(self, form: forms.Listing) -> answers.Images:
        with self._filtering(form):
            found = [*self._index.images(form.limit + 1, form.after, form.filter, where=form.where)]
        last = found[-2].id if len(found) > form.limit else None
        return answers.Images.model_validate({"images": found[: form.limit], "next": last})

    def record(self, image_id: str) -> StoredImage:
        record = self._index.get(image_id)
        if record is None or record.missing:
            raise UnknownImageError(f"the index has no image with the id {image_id!r}")
        return record

    def file(self, image_id: str) -> Page:
        return self._index.file(image_id)

    def preview(self, form: forms.PreviewForm) -> bytes:
        return to_jpeg(self.read([form.image])[0], form.side)

    def read(self, uploads: Sequence[UploadFile]) -> list[bytes]:
        return read_uploads(uploads, self._settings.max_pixels)

    @contextmanager
    def _filtering(self, form: forms.Filtered) -> Iterator[None]:
        """A server in strict mode refuses some filters. That is the request's fault, not the store's."""
        try:
            yield
        except StoreError as error:
            if type(error) is StoreError and (form.filter or form.where):
                [*self._index.images(1)]  # a store that is broken fails here too
                try:
                    [*self._index.images(1, None, form.filter, where=form.where)]
                except StoreError:
                    raise InputError(f"the filter cannot be used: {error}") from None
            raise

    def _comparison(self, form: forms.Compared) -> dict[str, Any]:
        contents = self.read([*form.image, *form.negative_image])
        like, unlike = contents[: len(form.image)], contents[len(form.image) :]
        return {
            "image": _examples(like, form.id, form.box) + _words(form.words),
            "negative": _examples(unlike, form.negative_id, form.negative_box) + _words(form.negative_words),
            "weights": Weights(form.color, form.texture, form.position),
            "limit": form.limit,
        }


def _examples(contents: list[bytes], ids: list[str], boxes: list[Box | None]) -> list[Example]:
    """Never plain text, which the index would open as a path."""
    if any(boxes[len(contents) + len(ids) :]):
        raise InputError("each box needs an image or a stored id of its own")
    in_turn = iter(boxes)
    return [
        *(Crop(content, box) if (box := next(in_turn, None)) else content for content in contents),
        *(Stored(image_id, next(in_turn, None)) for image_id in ids),
    ]


def _words(texts: list[str]) -> list[Example]:
    return [Words(text) for text in texts if text]  # an HTML form sends even a blank field


def _hits(hits: list[Hit], explain: bool) -> answers.Hits:
    return answers.Hits.model_validate({"hits": [hit.as_json(matches=explain) for hit in hits]})
