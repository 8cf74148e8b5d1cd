"""Tables of points, as people save them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rototrans as rt
from rototrans.files import tables
from rototrans.files.point_tables import as_points, read_sources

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


ROWS = "label,x,y,theta\na,1,2,0.5\nb,5,4,0.25\nc,9,5,0.1\n"


@pytest.mark.parametrize(
    "below",
    ["Total,15,11,0.85", "Grand total,,,", "\nMean,5,3.7,.3\nSD,4,1.5,.2\nMin,1,2,0\nMax,9,5,1"],
)
def test_labelled_summaries_are_not_points(tmp_path, below):
    assert read(tmp_path, ROWS + below)["x"].tolist() == [1, 5, 9]


@pytest.mark.parametrize(
    ("below", "message"),
    [
        (",15,11,0.85", "line 5 is the sum"),
        ("Summe,15,11,0.85\nZahl,3,3,3", "line 5 is the sum"),
        ("Moyenne,5,3.67,0.283", "line 5 is the mean"),
        ("Subtotal,15,11,0.85\nd,1,1,1", "line 5, 'Subtotal', looks like a summary"),
    ],
)
def test_other_summaries_are_named(tmp_path, below, message):
    with pytest.raises(rt.InputError, match=message):
        read(tmp_path, ROWS + below)


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n0,0\n1,1\n2,2\n3,3",
        "x,y\n1,2\n3,2\n2,1\n2,3\n2,2",
        "x,y,theta\n1,1,1\n3,3,1\n0,0,1\n4,4,1\n2,2,1",
        "x,y,method\n0,0,mean\n1,5,median\n2,2,mean",
    ],
)
def test_regular_patterns_are_not_summaries(tmp_path, text):
    assert len(read(tmp_path, text)["x"]) == text.count("\n")


@pytest.mark.parametrize(
    "header",
    [
        "x (um),y (um)",
        "X_µm,Y_µm",
        "x [microns],y",
        "x / μm,y / μm",
        "x,y\num,um",
        "x in um,y in um",
    ],
)
def test_lengths_need_a_pixel_size(tmp_path, header):
    with pytest.raises(rt.InputError, match="positions are in µm; state the size of a pixel"):
        read(tmp_path, header + "\n1.5,2")
    points = read(tmp_path, header + "\n1.5,2", pixel_size="500 nm")
    assert (points["x"], points["y"]) == (pytest.approx([3]), pytest.approx([4]))


@pytest.mark.parametrize(
    ("sign", "stated", "wrong"),
    [
        (1, {"y_down": True, "clockwise": False}, [{}, {"y_down": True}]),
        (-1, {"y_down": True}, [{"y_down": True, "clockwise": False}, {"clockwise": True}]),
    ],
    ids=["OrientationJ", "from +x toward +y"],
)
def test_y_down_takes_either_sense_of_angle(tmp_path, sign, stated, wrong):
    rows = [f"{10 + 0.866 * s:.3f},{53 - 0.5 * s},{sign * 30}" for s in range(40)]
    text = "\n".join(["X,Y,Orientation (deg)", *rows])
    points = read(tmp_path, text, height=60, **stated)
    assert [points[name][-1] for name in points] == pytest.approx([43.774, 25.5, np.pi / 6])
    density = rt.cooccurrence(tmp_path, radius=8, angles=12, **stated).density.fillna(0)
    assert density.sel(y=[-1, 0, 1], theta=0).sum() > 0.99
    for options in wrong:
        with pytest.raises(rt.InputError, match="mirror image"):
            read(tmp_path, text, **options)


def test_a_table_in_memory_is_read_as_its_file(tmp_path):
    frame = pd.DataFrame(
        {"note": ["a", "b"], "Y": [2, -3], "Angle (deg)": [90, 45], "x_px": [1, 7]}
    )
    frame.to_csv(tmp_path / "a.csv")
    for source in (tmp_path / "a.csv", frame, frame.to_dict("list")):
        assert read_sources(source).tolist() == [[1, 2, np.pi / 2, 1], [7, -3, np.pi / 4, 1]]
    assert as_points([[1, 2, 90]], degrees=True, y_down=True)["theta"] == [-np.pi / 2]
    with pytest.raises(rt.InputError, match="row 1 has a y that is not finite"):
        as_points([[1, 2], [3, np.nan]])


def test_an_image_column_keeps_images_apart(tmp_path):
    (tmp_path / "a.csv").write_text("image,x,y,theta\np,0,0,0\nq,0,0,1\np,2,0,0\nq,0,3,1\n")
    histogram = rt.cooccurrence(tmp_path, radius=4)
    assert (histogram.n_images, histogram.n_pairs) == (2, 2)
