"""Filters give the same answers on every engine."""

import random
from contextlib import ExitStack
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qdrant_client import QdrantClient, models

from roi_qdrant import ImageIndex, ImageRecord, InputError, Stored, StoreError
from roi_qdrant.filters.qdrant import checked_filter
from roi_qdrant.store import conditions, indexes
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
word_keys = st.sampled_from(["color", "tags", "mixed", "maker.name", "parts[].color"])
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


def small(*metadata, first=0):
    return [ImageRecord(scene(n, (48, 32)), n, one) for n, one in enumerate(metadata, first)]


def passing(index, where=None, filter=None):
    return [image.id for image in index.images(filter=filter, where=where)]


SIZE_1 = {"key": "size", "match": {"value": 1}}
VAGUE = [
    ({"must": [{}]}, "tests nothing"),
    ({"must": [{"should": []}]}, "tests nothing"),
    ({"should": []}, "tests nothing"),
    ({"should": [SIZE_1, {"has_id": None}]}, "tests nothing"),
    ({"must": [{"min_should": {"conditions": [], "min_count": 1}}]}, "tests nothing"),
    ({"must": [{"key": "size", "range": {"gte": None}}]}, "tests nothing"),
    ({"must": [{"key": "size", "values_count": {}}]}, "tests nothing"),
    ({"must": [{"key": "size", "match": {"text": " "}}]}, "tests nothing"),
    ({"must": [{"nested": {"key": "parts", "filter": {"must": []}}}]}, "tests nothing"),
    (models.Filter(must=models.FieldCondition(key="size", range=models.Range())), "tests nothing"),
    (models.Filter(must=[models.Filter()]), "tests nothing"),
    ({"must": [SIZE_1 | {"range": {"gte": 4}}]}, "both `match` and `range`"),
    ({"must_not": [SIZE_1 | {"is_null": True}]}, "both `is_null` and `match`"),
    ('{"must": {"has_id": [0]}, "must": {"has_id": [0, 1]}}', "'must' comes twice"),
]


def test_a_condition_tests_exactly_one_thing(index):
    index.ingest(small({"size": 1, "parts": [{"size": 1}]}, {"size": 4}), workers=0)
    for filter, cause in VAGUE:
        for call in (index.remove, index.images, partial(index.search, Stored(0)), checked_filter):
            with pytest.raises(InputError, match=cause):
                call(filter=filter)
    assert passing(index, filter=models.Filter()) == [0, 1]
    unset = models.Filter(must=models.FieldCondition(key="size", range=models.Range(lt=2)), must_not=[])
    assert passing(index, filter=unset) == passing(index, filter=unset.model_dump()) == [0]


def test_a_hosts_filter_is_checked_and_not_rewritten():
    theirs = {"must": [{"has_id": ["a"]}, {"key": "a b", "match": {"newer": 1}}, {"unheard_of": {"n": 1}}]}
    assert checked_filter(theirs) == theirs


def test_a_field_that_no_image_has_is_an_error_that_names_the_nearest(index):
    assert passing(index, "knd!=horses") == index.search(scene(0), where="knd=horses") == []
    shapes = {"kind": "a", "maker": {"name": "b"}, "parts": [{"color": "c"}], "essay": "d" * 300}
    index.ingest(small(shapes | {"gap": None, "tags": []}, {"kind": "b"}), workers=0)
    for typed, nearest in {
        "knd": "kind",
        "KIND": "kind",
        "kind.name": "maker.name",
        "maker.nme": "maker.name",
        "parts[].colour": "parts[].color",
        "esay": "essay",
        "tag": "tags",
    }.items():
        for call in (index.remove, index.images, partial(index.search, Stored(0))):
            for asked in ({"where": f"{typed}!=x"}, {"filter": {"must": {"is_null": {"key": typed}}}}):
                with pytest.raises(InputError) as refusal:
                    call(**asked)
                assert str(refusal.value).endswith(f"field {typed!r}; the nearest field is {nearest!r}")
    with pytest.raises(InputError, match=r"field 'parts\[\].size'"):
        index.images(filter={"must": {"nested": {"key": "parts", "filter": {"must": SIZE_1}}}})
    for key in ("maker", "parts", "parts[0].color", "parts.color", "essay", "gap", "tags"):
        assert passing(index, f"{key}!=x") == [0, 1]
    assert passing(index, "parts.color=c") == [0]


def test_fields_without_an_index_or_added_since_are_known(place, monkeypatch):
    monkeypatch.setattr(conditions, "_SAMPLE", 1)
    monkeypatch.setattr(indexes, "MAX_INDEXED_FIELDS", 2)
    with ImageIndex.open(**place) as index:
        index.ingest(small({"a": 1}), workers=0)
        before = index._store.manifest
        index.ingest(small({"b": 1, "c": 1, "d": {"e": None}}, first=1), workers=0)
        index._store.manifest = before  # as in a handle that another process has written beside
        assert passing(index, "b=1") == passing(index, "c=1") == [1] and passing(index, "d.e!=1") == [0, 1]
        with pytest.raises(InputError, match="no image has the field 'cc'; the nearest field is 'c'"):
            passing(index, "cc=1")
        with monkeypatch.context() as offline:  # a field that is known costs no request
            offline.setattr(index._store, "_engine", None)
            assert conditions.user_filter(index._store, None, ["a=1", "b=1", "c=1"])


def test_a_value_equals_only_itself(index):
    rng = random.Random(0)
    floats = [0.3, 0.1 + 0.2, *(rng.random() * 10.0 ** rng.randrange(-25, 25) for _ in range(30))]
    mixed = ["007", 7, "1,5", 1.5]
    index.ingest(
        small(*({"x": x, "n": n, "tenant": mixed[n] if n < 4 else "z"} for n, x in enumerate(floats))),
        workers=0,
    )
    assert passing(index, "x=0.3") == [0]
    for n, x in [*enumerate(floats)][2:]:
        assert passing(index, f"x={x!r}") == passing(index, [f"x>={x!r}", f"x<={x!r}"]) == [n]
        assert n not in passing(index, f"x>{x!r}") + passing(index, f"x<{x!r}") + passing(index, f"x!={x!r}")
    expected = {"tenant=007": [0], "tenant=7": [1], "tenant=1,5": [2], "n=007": [], "n=2.0": [2], "n=2.5": []}
    expected |= {"n<1.5": [0, 1], "n<=1.5": [0, 1], "n>=30.5": [31], "n>30.5": [31]}
    assert {where: passing(index, where) for where in expected} == expected
    assert passing(index, ["tenant!='1,5'", "n<4"]) == [0, 1, 3]
    with pytest.raises(InputError, match="holds numbers"):
        passing(index, "n>=2024-01-01")
    for where in ("x!=1,5", "x!='1,5'", "x=1,5", "n=1 000", "tenant!=007,7"):
        with pytest.raises(InputError, match=r"1\.5|1234\.5"):
            passing(index, where)


DAYS = ["2023-12-31", "2024-01-31", "2024-01-31T10:00:00", "2024-01-31 23:59", "2024-02-01T00:30:00.25+00:00"]


@pytest.mark.parametrize("schema", ["datetime", "keyword"])
def test_dates_answer_alike_under_either_index(index, schema):
    """Text among the dates gives the field the keyword index that an earlier release gave all dates."""
    other = {"taken": "unknown"} if schema == "keyword" else {}
    index.ingest(small(*({"taken": day, "sales": [{"on": day, "n": 1}]} for day in DAYS), other), workers=0)
    assert index.info().fields == {"taken": schema, "sales[].on": "datetime", "sales[].n": "integer"}
    for key in ("taken", "sales[].on"):
        assert passing(index, f"{key}>=2024-01-01") == [1, 2, 3, 4]
        assert passing(index, f"{key}<=2024-01-31") == [0, 1, 2, 3]
        for n, day in enumerate(DAYS):
            matching = {"must": {"key": key, "match": {"any": [day, "2023-12-31T00:00:00", "never"]}}}
            assert passing(index, f"{key}={day}") == passing(index, filter=matching) == [n]
            assert passing(index, f"{key}!={day}") == [other for other in range(6) if other != n]


def test_dates_and_keys_in_lists_pass_a_server_that_forbids_scans(node, protocol):
    node.strict = models.StrictModeConfig(
        enabled=True, unindexed_filtering_retrieve=False, unindexed_filtering_update=False
    )
    with node.open(protocol) as index:
        metadata = [{"taken": day, "sales": [{"on": day, "n": n}]} for n, day in enumerate(DAYS)]
        index.ingest(small(*metadata), workers=0)
        on_a_day = {"key": "on", "match": {"value": DAYS[2]}}
        for asked, expected in (
            ({"where": "taken>=2024-01-01"}, {1, 2, 3, 4}),
            ({"where": f"taken={DAYS[1]}"}, {1}),
            ({"where": [f"sales.on!={DAYS[1]}", "sales[].n<3"]}, {0, 2}),
            ({"where": "sales[].n=3"}, {3}),
            ({"where": "sales[].n=3.0"}, {3}),
            ({"filter": {"must_not": {"key": "taken", "match": {"any": DAYS[1:]}}}}, {0}),
            ({"filter": {"must": {"nested": {"key": "sales", "filter": {"must": on_a_day}}}}}, {2}),
        ):
            assert {hit.id for hit in index.search(scene(0), (0, 0, 99, 99), **asked)} == expected
        with pytest.raises(StoreError, match="the nearest field is 'taken'"):
            index.images(where="takn>=2024-01-01")


def test_a_first_index_within_a_list_fits_the_values_of_an_earlier_release(index, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(indexes, "field_schemas", lambda metadata: ())
        index.ingest(small({"sales": [{"price": 2.5}]}), workers=0)
    index.ingest(small({"sales": [{"price": 3}]}, first=1), workers=0)
    assert passing(index, "sales[].price<9") == [0, 1]
