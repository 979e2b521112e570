import pytest
from diagnostics import raises_error
from synthetic import make_dataset


def read_numeric_column(tmp_path, cells, other="0.5", **keys):
    lines = [f"{cell};{other}{index};{'aabb'[index % 4]}" for index, cell in enumerate(cells * 4)]
    (tmp_path / "d.csv").write_text("\n".join(["x;other;kind", *lines]), encoding="utf-8")
    return make_dataset(tmp_path / "d.csv", keep="x", **keys).features.matrix[: len(cells), 0].tolist()


@pytest.mark.parametrize(
    ("cells", "keys", "expected"),
    [
        (["1,234", "1,234,567", "12"], {}, [1234, 1234567, 12]),
        (["1,234.5", "2,000", "7"], {}, [1234.5, 2000, 7]),
        (["1.234,5", "2.000", "7"], {"other": "0,5"}, [1234.5, 2000, 7]),
        (["1,234", "2,5", "7"], {}, [1.234, 2.5, 7]),
        (["1,234", "2,000", "7"], {"other": "0,5"}, [1.234, 2, 7]),
        (["1,234", "2,000", "7"], {"decimal": "."}, [1234, 2000, 7]),
        (["1.234", "2.000", "7"], {"decimal": ",", "other": "0,5"}, [1234, 2000, 7]),
        (["1.234", "2.000", "7"], {}, [1.234, 2, 7]),
        (["1 234", "5%", "€7"], {}, [1234, 5, 7]),
    ],
)
def test_number_formats(cells, keys, expected, tmp_path):
    assert read_numeric_column(tmp_path, cells, **keys) == expected


@pytest.mark.parametrize(
    ("cells", "other", "error"),
    [
        (["7", "1,234", "2,000"], "0.5", ("ambiguous-decimal-mark", "x", "1,234", "line 3")),
        (["7", "1.234", "2.000"], "0,5", ("ambiguous-decimal-mark", "x", "1.234", "line 3")),
        (["1.5", "2,5", "7"], "0.5", ("mixed-decimal-marks", "x", "line 3")),
    ],
)
def test_ambiguous_numbers_are_rejected(cells, other, error, tmp_path):
    with raises_error(*error):
        read_numeric_column(tmp_path, cells, other)
