"""Filters give the same answers on every engine."""

import random
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qdrant_client import QdrantClient, models

from roi_qdrant import ImageIndex, ImageRecord, InputError
from tests.photos import scene

COLORS = ["red", "green", "blue", "Red"]


def metadata_of(number):
    rng = random.Random(number)
    fields = {
        "color": rng.choice(COLORS),
        "size": rng.randrange(5),
        "price": rng.choice([0.5, 1, 2.5, 3]),
        "sale": rng.random() < 0.5,
        "tags": rng.sample(COLORS, rng.randrange(3)),
        "mixed": rng.choice(["red", 1, 2, None]),
        "taken": f"2024-0{rng.randrange(1, 7)}-15",
        "maker": {"name": rng.choice(COLORS)},
        "parts": [{"color": rng.choice(COLORS), "size": rng.randrange(5)} for _ in range(rng.randrange(3))],
        "place": {"lat": rng.uniform(40, 50), "lon": rng.uniform(0, 10)},
    }
    return {name: value for name, value in fields.items() if rng.random() < 0.85}


RECORDS = [ImageRecord(scene(n, (48, 32)), id=n, metadata=metadata_of(n)) for n in range(40)]


def condition(key, test, values):
    return st.builds(lambda key, value: {"key": key, test: value}, key, values)


def clause(inner):
    some = st.lists(inner, min_size=1, max_size=3)
    least = st.fixed_dictionaries({"conditions": some, "min_count": st.integers(1, 2)})
    optional = {"must": some, "should": some, "must_not": some, "min_should": least}
    return st.sampled_from([*optional]).flatmap(
        lambda first: st.fixed_dictionaries(
            {first: optional[first]},
            optional={name: optional[name] for name in ("must_not",) if name != first},
        )
    )


word, words = st.sampled_from(COLORS), st.lists(st.sampled_from(COLORS), min_size=1, max_size=2, unique=True)
word_keys = st.sampled_from(["color", "tags", "mixed", "maker.name", "parts[].color", "absent"])
number_keys = st.sampled_from(["size", "price", "mixed", "parts[].size"])
bounds = st.dictionaries(
    st.sampled_from(["gt", "gte", "lt", "lte"]), st.integers(0, 4), min_size=1, max_size=2
)
LEAVES = st.one_of(
    condition(word_keys, "match", st.builds(dict, value=word) | st.builds(dict, any=words)),
    condition(st.sampled_from(["color", "tags"]), "match", words.map(lambda some: {"except": some})),
    condition(st.sampled_from(["size", "mixed"]), "match", st.builds(dict, value=st.integers(0, 4))),
    condition(st.just("sale"), "match", st.builds(dict, value=st.booleans())),
    condition(number_keys, "range", bounds),
    condition(
        st.just("taken"),
        "range",
        st.builds(dict, gte=st.sampled_from(["2024-03-01", "2024-05-15T00:00:00Z"])),
    ),
    condition(st.just("tags"), "values_count", st.builds(dict, gte=st.integers(1, 2))),
    condition(
        st.just("place"),
        "geo_radius",
        st.builds(dict, center=st.just({"lat": 45, "lon": 5}), radius=st.sampled_from([1e5, 3e5])),
    ),
    st.builds(
        lambda test, key: {test: {"key": key}},
        st.sampled_from(["is_empty", "is_null"]),
        st.sampled_from(["tags", "mixed", "color"]),
    ),
    st.builds(dict, has_id=st.lists(st.integers(0, 45), min_size=1, max_size=9)),
    st.builds(
        lambda color, size: {
            "nested": {
                "key": "parts",
                "filter": {
                    "must": [{"key": "color", "match": {"value": color}}, {"key": "size", "range": size}]
                },
            }
        },
        word,
        bounds,
    ),
)


@pytest.fixture(scope="module")
def reference():
    """Qdrant's Python implementation of filters, on the bare metadata."""
    with ExitStack() as stack:
        client = QdrantClient(":memory:")
        stack.callback(client.close)
        client.create_collection("plain", vectors_config={})
        client.upsert(
            "plain", [models.PointStruct(id=one.id, vector={}, payload=one.metadata) for one in RECORDS]
        )
        yield lambda filter: {
            point.id for point in client.scroll("plain", models.Filter(**filter), limit=99)[0]
        }


@pytest.fixture
def filled(index):
    index.ingest(RECORDS, workers=0)
    return index


def test_any_filter_keeps_the_same_images(filled, reference):
    query = filled.describe(scene(99))

    @settings(max_examples=120)
    @given(clause(LEAVES | clause(LEAVES)))
    def check(filter):
        assert {hit.id for hit in filled.search(query, limit=50, filter=filter)} == reference(filter)

    check()


def test_where_and_filter_objects(filled):
    expectations = {
        "color=red": lambda m: m.get("color") == "red",
        " color != red ": lambda m: m.get("color") != "red",
        "size=3": lambda m: m.get("size") == 3,
        "price=1": lambda m: m.get("price") == 1,
        "price>=2.5": lambda m: m.get("price", 0) >= 2.5,
        "sale=TRUE": lambda m: m.get("sale") is True,
        "mixed=1": lambda m: m.get("mixed") == 1,
        "maker.name=blue": lambda m: m.get("maker") == {"name": "blue"},
        "taken<2024-03-01": lambda m: m.get("taken", "9") < "2024-03",
    }
    for where, passes in expectations.items():
        expected = {one.id for one in RECORDS if passes(one.metadata)}
        assert expected and {image.id for image in filled.images(where=where)} == expected, where
    typed = models.Filter(must=models.FieldCondition(key="size", match=models.MatchValue(value=3)))
    assert [*filled.images(filter=typed)] == [*filled.images(where="size=3")]


@pytest.mark.parametrize(
    "condition",
    [
        {"key": "color", "mach": {"value": "red"}},
        {"key": "color", "match": {"regex": "r.*"}},
        {"key": "color"},
        {"key": "price", "match": {"value": 2.5}},
        {"key": "size", "range": {"gte": "many"}},
        {"key": "size", "match": {"any": [1, "a"]}},
        {"key": "place", "geo_radius": {"radius": 5}},
    ],
)
def test_a_condition_that_cannot_be_honoured_is_an_error(place, condition):
    with ImageIndex.open(**place) as index, pytest.raises(InputError):
        index.search(scene(0), filter={"must": [condition]})
