import csv
import io
import json
from contextlib import suppress
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roi_qdrant.errors import InputError
from roi_qdrant.tables import read_metadata, read_table
from roi_qdrant.tables import workbook as workbooks


def workbook(*rows, edit=lambda sheet: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    edit(book.active)
    book.save(file)
    return file.getvalue()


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
    "workbook": workbook(["Photos"], [], [*RECORDS[0]], *([*record.values()] for record in RECORDS)),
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
        (["59.90", "5", "5.00", "59.90"], [59.9, 5.0, 5.0, 59.9]),
        (["9007199254740993", "1.0"], [9007199254740993, 1.0]),
        (["0.10000000000000001", "1.000000000000000056e-01"], [0.1, 0.1]),
        (["4.00638E+12", "0.5"], [4.00638e12, 0.5]),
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


def column(table, cells, form="csv"):
    records = [{"file": f"{number}.jpg", "v": cell} for number, cell in enumerate(cells)]
    csv_text = "file\tv\n" + "".join("{file}\t{v}\n".format(**record) for record in records)
    content = csv_text if form == "csv" else "\n" + "\n".join(map(json.dumps, records))
    return [row.metadata.get("v") for row in read_metadata(table(content))]


@pytest.mark.parametrize("form", ["csv", "json"])
def test_a_column_of_dates_is_read_as_iso(table, caplog, form):
    for written in (
        ["31.01.2024", "1.2.2024"],
        ["1/31/2024", "2/1/2024"],
        ["31/01/2024", "01/02/2024"],
        ["2024/1/31", "2024-02-01"],
        ["31 Jan 2024", "February 1st, 2024"],
        ["2024年1月31日", "Thu, 01-Feb-2024"],
    ):
        assert column(table, [*written, "n/a"], form) == ["2024-01-31", "2024-02-01", None]
    times = {
        "2024:01:31 10:00:00": "2024-01-31T10:00:00",
        "2024:01:31 10:00:00.25+0100": "2024-01-31T10:00:00.25+01:00",
        "0000:00:00 00:00:00": None,
        "1/31/2024 12:05 AM": "2024-01-31T00:05:00",
        "1/31/2024 1:05:09 pm UTC": "2024-01-31T13:05:09Z",
        "2024-01-31 10:00": "2024-01-31 10:00",
    }
    assert column(table, times, form) == [*times.values()]
    for text in (["1.2.10", "1.3.11"], ["2024-01-31", "soon"], ["1234-5-6"], ["2024-13-45"]):
        assert column(table, text, form) == text
    assert not caplog.messages
    assert column(table, ["01.02.2024"], form) == ["2024-02-01"] and "day first" in caplog.text


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["01/01/2024", "01/02/2024"], "'01/02/2024' on line 3 could have the day or the month first"),
        (["31/01/2024", "1/31/2024"], "'1/31/2024' on line 3 is not a date like the others"),
        (["31.01.2024", "30.02.2024"], "'30.02.2024' on line 3 is not a date"),
        (["1/31/24"], "does not give its year in full"),
        (["1.10", "2", "1.1"], "1.10 on line 2 and 1.1 on line 4 would be one number"),
        (["4006381333931", "4.00638E+12"], "a spreadsheet rounded 4.00638E+12 on line 3"),
        (["4.00638e+12", "40063813"], "a spreadsheet rounded"),
        (["0.5", "12345678901234567.5"], "on line 3 has more digits than a float holds"),
        (["0.5", "1e-400"], "more digits"),
    ],
)
def test_a_column_that_would_change_is_kept_as_text_and_named(table, caplog, cells, cause):
    assert column(table, cells) == cells
    (message,) = caplog.messages
    assert "column 'v' is kept as text" in message and cause in message


def test_a_workbook_is_read_as_it_is_shown(table):
    def edit(sheet):
        sheet["B2"].number_format = sheet["B3"].number_format = "00000"
        sheet.merge_cells("G2:G3")
        sheet["H2"].number_format = "0.00"  # styled and empty, as a formula with no result is
        sheet.parent.create_sheet("Notes", 0).append(["Read me"])

    content = workbook(
        ["file", "zip", "taken", "weight", "comma", "sale", "tenant"],
        ["a.jpg", 1234, datetime(2024, 1, 2), 1.234, "0,5", True, "acme"],
        ["b.jpg", 99999, datetime(2024, 1, 2, 10, 30), "#N/A", "1,25", False],
        edit=edit,
    )
    first, second = (row.metadata for row in read_metadata(table(content)))
    assert [*first.values()] == ["01234", "2024-01-02", 1.234, 0.5, True, "acme"]
    assert [*second.values()] == ["99999", "2024-01-02T10:30:00", 1.25, False, "acme"]


def test_a_small_workbook_cannot_cost_much(table, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_CELLS", 20_000)
    monkeypatch.setattr(workbooks, "MAX_TABLE_BYTES", 100_000)
    for content in (
        workbook(["file"], {"XFD": 1}, {"XFD": 1}),
        workbook(["file"], edit=lambda sheet: sheet.cell(1_000_000, 1, "a.jpg")),
        workbook(["file"], *[["x" * 30_000]] * 4),
        workbook(["file"], *([n] for n in range(3000))),
    ):
        with pytest.raises(InputError, match="past the limit"):
            read_table(table(content))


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
        (b"PK\x03\x04", "damaged workbook"),
        (b"\xd0\xcf\x11\xe0", "old or encrypted workbook"),
        pytest.param(workbook(["file", "v"], ["a.jpg", "=1+1"]), "line 2: the formula in B2", id="formula"),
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
