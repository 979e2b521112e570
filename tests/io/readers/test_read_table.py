import pytest
from diagnostics import raises_error
from reader_helpers import write_workbook
from synthetic import make_dataset

from foldrank.config import limits
from foldrank.io.readers import read_table


@pytest.mark.parametrize(
    ("name", "content", "error"),
    [
        ("d.csv", b"", ["empty-file"]),
        ("d.csv", b"a,b,a\n1,2,x\n3,4,y\n", ("duplicate-columns", "a")),
        ("d.csv", b"a,b,c\n1,2,x\n3,4,5,y\n5,6,x\n7,8,y\n", ("ragged-row", 3, 4)),
        ("d.csv", b"a,b,c,d\n1,2,3,x\n3,4,5,y\n5,6,7,x\n7,8", ("ragged-row", 5, 2)),
        ("d.csv", b'a,b,c\n1,2,x\n3,"4,y\n5,6,x\n7,8,y\n', ("unterminated-quote", 3)),
        ("d.csv", b"a\n1\n2\n", ["single-column"]),
        ("d.csv", bytes(range(256)) * 4, ["binary-file"]),
        ("d.xlsx", b"a,b\n1,2\n", ("malformed-file", ".xlsx")),
        ("d.parquet", b"a,b\n1,2\n", ("malformed-file", ".parquet")),
        ("d.ts", b"@data\n1,2:a\n1,2:3,4:a\n", ("ragged-row", 3, 2, 1)),
    ],
)
def test_malformed_file_is_rejected(name, content, error, tmp_path):
    (tmp_path / name).write_bytes(content)
    with raises_error(*error):
        make_dataset(tmp_path / name)


def test_oversized_file_is_rejected_before_reading(tmp_path):
    with (tmp_path / "d.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with raises_error("file-too-large", limits.MAX_FILE_BYTES):
        read_table(tmp_path / "d.csv")


def test_keep_empty_rows(tmp_path):
    (tmp_path / "d.csv").write_text("a,b\n,\n3,0.1\n\n,\n,\n-2,0.3\nNA,NA\n2.5,\n,\n")
    rows = [["a", "b"], [], [3, 0.1], [], [], [-2, 0.3], ["NA", "NA"], [2.5, None]]
    write_workbook(tmp_path / "d.xlsx", {"Data": rows})
    for path in (tmp_path / "d.csv", tmp_path / "d.xlsx"):
        assert list(read_table(path, keep_empty_rows=True).columns["a"]) == ["", "3", "", "", "-2", "NA", "2.5"]
        assert len(read_table(path)) == 4
    (tmp_path / "one.csv").write_text("a\n1\n\n2\n")
    assert list(read_table(tmp_path / "one.csv", keep_empty_rows=True).lines) == [2, 3, 4]
