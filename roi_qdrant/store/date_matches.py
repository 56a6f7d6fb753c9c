"""`match` on a field of dates, whose one payload index answers only ranges."""

from functools import partial

from roi_qdrant.dates import is_date
from roi_qdrant.engines.base import Engine, all_of, with_keys
from roi_qdrant.errors import StoreError
from roi_qdrant.filters.tree import Condition, FieldTest, Filter
from roi_qdrant.filters.where import Schemas, same_moment


def indexed_date_matches(engine: Engine, filter: Filter, schemas: Schemas) -> Filter:
    """The filter, with each such match narrowed to its moment by the index.

    A server in strict mode refuses the comparison of text that would follow, so there the moment decides.
    """
    exact = filter.rewritten(partial(_by_moment, schemas, True))
    if exact != filter:
        try:
            any(engine.scroll("images", (), all_of(with_keys([0]), exact.json), 1))
        except StoreError as error:
            if type(error) is not StoreError:
                raise
            return filter.rewritten(partial(_by_moment, schemas, False))
    return exact


def _by_moment(schemas: Schemas, as_text: bool, test: FieldTest, key: str) -> Condition:
    if test.kind != "match" or schemas.get(key) != "datetime":
        return test
    values = test.body.get("any") or [test.body.get("value")]
    dates = [one for one in values if isinstance(one, str) and is_date(one)]
    moments = Filter(should=tuple(FieldTest(test.key, "range", same_moment(date)["range"]) for date in dates))
    return Filter((moments, test) if as_text else (moments,)) if dates else test
