"""Tables of points, as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt
from rototrans.files import tables
from rototrans.files.point_tables import as_points

EXPECTED = {"x": [1.5, 1234.5], "y": [2, -3], "theta": [0.5, -1]}


def read(folder, text, **options):
    (folder / "points.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return as_points(folder / "points.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "x,y,theta\n1.5,2,0.5\n1234.5,-3,-1\n",
        "\ufeffX ;Y ;Theta\r\n1,5;2;0,5\r\n;;\r\n1234,5;−3;-1",
        "1.5\t2\t.5\r1.2345e3\t-3\t-1\r",
        "# x y theta\n 1.5  2 0.5\n# half way\n1234.5 -3 -1\n",
        "# made on Monday\n1.5 2 0.5\n1234.5 -3 -1\n",
        'My x y points\n\nname,"θ",y (px),x_px,\n"a, b",0.5,2,1.5,\nc,-1,-3,"1234.5",\n',
        "sep=;\nx;y;angle\npx;px;rad\n1.5;2;0.5\n1234.5;-3;-1\n",
        ",x,y,theta\n0,1.5,2,0.5\n1,1234.5,-3,-1\n",
        "# y x theta\n# px, px, rad\n2,1.5,0.5\n-3,1234.5,-1\n",
        "Edges\n1.5, 2, 0.5,\n1234.5, -3, -1,\n",
    ],
)
def test_every_spelling_gives_the_same_points(tmp_path, text):
    assert {name: column.tolist() for name, column in read(tmp_path, text).items()} == EXPECTED


@pytest.mark.parametrize(
    ("text", "degrees"),
    [
        ("x,y,theta\n0,0,90", True),
        ("x,y,theta_deg\n0,0,90", False),
        ("x,y,Angle (°)\n0,0,90", True),
        ("x,y,theta\n-,-,degrees\n0,0,90", False),
        ("x y theta (deg)\n0 0 90", False),
    ],
)
def test_degrees_become_radians(tmp_path, text, degrees):
    assert read(tmp_path, text, degrees=degrees)["theta"] == pytest.approx([np.pi / 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no table"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n3,n/a\n", "line 3: y is 'n/a'"),
        ("x,y\n#DIV/0!,2\n3,4\n", "line 2: x is '#DIV/0!'"),
        ("x,y\nn/a,n/a\n3,4\n", "line 2: x is 'n/a'"),
        ("x,y\n1,inf\n", "line 2"),
        ("1,oops,3\n4,5,6\n", "line 1"),
        ("row,column\n1,2\n", "names the columns x and y"),
        ("x,y\n1,5,2,5\n", "line 2 has 4 cells"),
        ("x;y\n1,234;5\n", "thousands"),
        ("x;y\n12;5\n1.234;5\n", "line 3: .*may mark thousands"),
        ("x;y\n1,5;2.5\n", "line 2"),
        ("x,y,x\n1,2,3\n", "two columns for x"),
        ("x,y,theta\n1,2,170\n", "looks like degrees"),
        ("1,2,3,4,5\n", "add a header"),
        ("x,y\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(rt.InputError, match=f"points.csv: .*{message}"):
        read(tmp_path, text)


def test_points_between_semicolons_are_decimal_where_that_is_clear(tmp_path):
    assert read(tmp_path, "x;y\n1.234;5.678\n")["x"] == [1.234]
    assert read(tmp_path, "x;y\n1.234;5\n0.5;6\n")["x"].tolist() == [1.234, 0.5]


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 5)
    with pytest.raises(rt.LimitError):
        read(tmp_path, "x,y\n1,2\n")


@given(
    rows=st.lists(st.tuples(*[st.floats(-6, 6)] * 4), min_size=1, max_size=5),
    order=st.permutations(range(4)),
    separator=st.sampled_from([",", ";", "\t", " ", ", "]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_table_round_trips(tmp_path_factory, rows, order, separator, end):
    text = end.join(separator.join(str(row[i]) for i in order) for row in [tables.COLUMNS, *rows])
    points = read(tmp_path_factory.getbasetemp(), text)
    assert np.array_equal([points[name] for name in tables.COLUMNS], np.transpose(rows))


@given(st.lists(st.sampled_from([*'xy1,;.\t \n\n"#-e', "theta", "x,y\n", "2,3\n"]), max_size=14))
def test_any_text_gives_finite_points_or_one_line(tmp_path_factory, parts):
    try:
        points = read(tmp_path_factory.getbasetemp(), "".join(parts))
        assert np.isfinite(list(points.values())).all()
    except rt.InputError as error:
        assert "\n" not in str(error)
