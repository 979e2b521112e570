import numpy as np
import pytest
from diagnostics import raises_error
from reader_helpers import FRAME, assert_equals_frame
from synthetic import make_dataset

from foldrank.io.readers import read_table


def test_arff(tmp_path):
    head = ["% a comment", "@relation r", *(f"@attribute '{name}' numeric" for name in FRAME.columns[:3])]
    head += ["@attribute colour {'café', 'thé vert', 'rosé, sec'}", "@attribute kind {a,b}", "@data\n"]
    quoted = FRAME.assign(colour="'" + FRAME["colour"] + "'").astype(object).fillna("?")
    rows = "\r\n".join(",".join(map(str, row)) for row in quoted.to_numpy())
    (tmp_path / "d.arff").write_bytes(("\r\n".join(head) + rows).encode())
    assert_equals_frame(make_dataset(tmp_path / "d.arff"))


ARFF_HEAD = """@RELATION 'a b'
@ATTRIBUTE\t'the size'\tREAL % in cm
@attribute note string
@attribute seen date "dd.MM.yyyy 'at' HH:mm"
@attribute kind { x , 'y, z' }
@DATA
"""


def test_arff_specification(tmp_path):
    rows = ["""1.5, 'it\\'s 5%', "03.02.2020 at 10:30", 'y, z' % a comment""", "{1 b, 2 ?}", "?,?,?,x"]
    (tmp_path / "d.arff").write_text(ARFF_HEAD + "\n".join(rows))
    columns = read_table(tmp_path / "d.arff").columns
    np.testing.assert_array_equal(columns["the size"], [1.5, 0, np.nan])
    assert (list(columns["note"]), list(columns["kind"])) == (["it's 5%", "b", ""], ["y, z", "x", "x"])
    assert list(columns["seen"]) == ["2020-02-03 10:30:00+00:00", "", ""]


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ("1,a,?,w", ("invalid-cell", "line 8", "w", "kind")),
        ("big,a,?,x", ("invalid-cell", "line 8", "big", "the size")),
        ("1,a,x", ("ragged-row", 8, 3, 4)),
        ("1,a,?,x,{3}", ["row-weights"]),
    ],
)
def test_invalid_arff_row_is_rejected(row, error, tmp_path):
    (tmp_path / "d.arff").write_text(f"{ARFF_HEAD}1,a,?,x\n{row}\n")
    with raises_error(*error):
        read_table(tmp_path / "d.arff")


@pytest.mark.parametrize(
    ("name", "target", "is_curves"),
    [("A.arff", "target", True), ("A_TRAIN.arff", "class", True), ("A.arff", "class", False)],
)
def test_univariate_ucr_file_holds_curves(name, target, is_curves, tmp_path):
    values = np.random.default_rng(0).normal(size=(8, 10)).round(3)
    lines = [*(f"@attribute att{number} numeric" for number in range(1, 11)), f"@attribute {target} {{0,1}}", "@data"]
    lines += [",".join(map(str, [*row, index % 2])) for index, row in enumerate(values)]
    (tmp_path / name).write_text("\n".join(lines))
    dataset = make_dataset(tmp_path / name)
    np.testing.assert_array_equal(dataset.features.matrix, values)
    assert bool(dataset.features.curves) == is_curves
