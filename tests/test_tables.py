import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roi_qdrant.errors import InputError
from roi_qdrant.tables import read_metadata, read_table

PLAIN = "file,id,title,price\na.jpg,1,Café,1234.5\nb.jpg,2,Tea,-0.25\n"
RECORDS = [
    {"file": "a.jpg", "id": 1, "title": "Café", "price": 1234.5},
    {"file": "b.jpg", "id": 2, "title": "Tea", "price": -0.25},
]
SAVED_AS = {
    "plain": PLAIN,
    "excel": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "unicode text": PLAIN.replace(",", "\t").encode("utf-16"),
    "european": "file;id;title;price\na.jpg;1;Café;1.234,5\nb.jpg;2;Tea;-0,25",
    "declared separator": "sep=|\n" + PLAIN.replace(",", "|"),
    "title and gaps": "Photos,,,\nExported,2024-01-31,,\n,,,\n" + PLAIN.replace("\n", ",,\n\n"),
    "hand-typed": '# note\nFile Name, ID, title, price\n a.jpg , 1, Café, "1,234.5" \nb.jpg, 2, Tea, −0.25',
    "accounts": PLAIN.replace("-0.25", "(0.25)") + "Total,,,1234.25\n",
    "pandas": ",file,id,title,price\n0,a.jpg,1.0,Café,1234.5\n1,b.jpg,2.0,Tea,-0.25\n",
    "joined exports": PLAIN + PLAIN,
    "fenced": f"```csv\n{PLAIN}```\n",
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "json array": json.dumps(RECORDS, indent=2),
    "json with gaps": json.dumps([{**record, "a": None, "b": float("nan")} for record in RECORDS]),
    "json records": json.dumps(
        [
            {"path": r["file"], "id": r["id"], "metadata": {k: r[k] for k in ("title", "price")}}
            for r in RECORDS
        ]
    ),
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.txt"

    def write(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("form", SAVED_AS)
def test_one_table_saved_many_ways_reads_the_same(table, form):
    assert [row[1:] for row in read_metadata(table(SAVED_AS[form]))] == [
        ("a.jpg", 1, {"title": "Café", "price": 1234.5}),
        ("b.jpg", 2, {"title": "Tea", "price": -0.25}),
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "-3"], [1, None, -3]),
        (["1", "2.5", "1e-3"], [1.0, 2.5, 0.001]),
        (["TRUE", "false", "n/a"], [True, False, None]),
        (["4", "NaN", "#DIV/0!"], [4, None, None]),
        (["1,234", "12,345,678"], [1234, 12345678]),
        (["\uff11\uff12", "1 000"], [12, 1000]),
        (['="007"', "8"], ["007", "8"]),
        *(
            (text, text)
            for text in (
                ["007", "130"],
                ["9223372036854775808", "1"],
                ["NA", "DE"],
                ["12E3", "45"],
                ["+4930123456"],
                ["(2019)"],
                ["100,200,300,400"],
                ["01/02/2024"],
                ["inf"],
                ["3", "about 4"],
            )
        ),
    ],
)
def test_a_column_has_one_type(table, cells, expected):
    text = "file\tv\n" + "".join(f"{number}.jpg\t{cell}\n" for number, cell in enumerate(cells))
    assert repr([row.values.get("v") for row in read_table(table(text))]) == repr(expected)


def test_another_column_settles_the_decimal_mark(table):
    assert read_table(table("a;b\n1.234;0,5"))[0].values == {"a": 1234, "b": 0.5}


def test_file_names_stay_as_typed(table):
    rows = read_metadata(table("filename\n12\n1.50\nx; y | z.jpg\nC:\\photos\\a.jpg\n"))
    assert [row.file for row in rows] == ["12", "1.50", "x; y | z.jpg", "C:\\photos\\a.jpg"]


def test_the_fullest_name_wins_among_file_columns(table):
    [row] = read_metadata(table("image,path\nSunset,2024/a.jpg\n"))
    assert (row.file, row.id, row.metadata) == ("2024/a.jpg", None, {"image": "Sunset"})


def test_rows_know_the_line_they_start_on(table):
    assert [row.line for row in read_table(table('Title\n\nname,note\na,"two\nlines"\nb,c\n'))] == [4, 6]
    assert [row.line for row in read_table(table('[\n{"a":\n1},\n\n{"a": 2}]'))] == [2, 5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("file;price\na.jpg;1.234", "line 2: '1.234' in column 'price' could be 1234 or 1.234"),
        ('file,price\na.jpg,"1,234"', "line 2: '1,234'.* could be"),
        ("file,price\na.jpg,1\nb.jpg,inf", "line 3: 'inf'.* not a finite"),
        ("file,title\na.jpg,red, shiny\nb.jpg,old, worn", "line 2: 'shiny' is in column 3.*quotes"),
        ('file,title\na.jpg,"open\nb.jpg,x\n', "line 2: .*close each quote"),
        ("file,a,a\nx.jpg,1,2", "line 1: two columns are named 'a'"),
        ("name,price\nx.jpg,1", "no column names the image file.*'name', 'price'"),
        ("file,price\na.jpg,1\n,2", "line 3: 'file' is empty"),
        ("file,price\na.jpg,1\na.jpg,2", "line 3: 'a.jpg' has other values on line 2"),
        ("file,id\na.jpg,1\nb.jpg,1", "line 3: id 1 is also on line 2"),
        ("file,id\na.jpg,4.00638E+12", "line 2: .*rounded by a spreadsheet"),
        (PLAIN.encode("cp1252"), "line 2: byte 0xe9 is not UTF-8.*CSV UTF-8"),
        (b"PK\x03\x04", "workbook"),
        ('{"file": "a"}\n{"file": b}', "line 2: not valid JSON, near 'b}'"),
        ('{"file": "a"}\n[1]', r"line 2: \[1\] is not an object"),
        ('[{"file": "a"},\n{"file": "b"}', "line 2: the array is not closed"),
        ('{"file": "a", "v": [1e999]}', "1e999 is not a finite"),
        ('{"file": "a", "file": "b"}', "'file' comes twice"),
        ('{"file": "a", "id": true}', "cannot be an id"),
        ('{"file": ["a", "b"]}', "one file"),
        ('{"file": "a", "v": "\\ud83d"}', "half of a character"),
        pytest.param('{"a":' * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_fault_names_the_file_the_line_and_the_fix(table, content, message):
    with pytest.raises(InputError, match=rf"table\.txt.*{message}"):
        read_metadata(table(content))


def test_a_missing_table_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")


@settings(deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(
            st.text(' ,;|\t"\né', max_size=8).map("a{}z".format),
            st.integers(-(2**63), 2**63 - 1),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        max_size=5,
    ),
    st.sampled_from(",;\t|"),
)
def test_what_a_csv_writer_wrote_is_read_back(table, rows, separator):
    rows = [("first", 0, 0.5), *rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("text", "whole", "real"), *rows])
    assert [tuple(row.values.values()) for row in read_table(table(text.getvalue()))] == rows


@settings(deadline=None, derandomize=True, max_examples=200)
@given(st.sampled_from(["", "file,id,v\n", '{"file": ']), st.text('a1.,;"\n\0{}[]:-e ', max_size=30))
def test_any_text_gives_finite_rows_or_an_input_error(table, start, rest):
    with suppress(InputError):
        rows = read_metadata(table(start + rest))
        json.dumps(rows, allow_nan=False)
        assert all(row.file for row in rows)
