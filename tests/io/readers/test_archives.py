import bz2
import gzip
import lzma
import zipfile

from diagnostics import raises_error
from reader_helpers import FRAME, assert_equals_frame, format_csv, write_workbook
from synthetic import make_dataset

from foldrank.config import limits
from foldrank.io.readers import read_table


def test_archives_and_the_format_key(tmp_path):
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        for name in ("README.txt", "__MACOSX/._d.csv", "directory/d.csv"):
            archive.writestr(name, format_csv() if name == "directory/d.csv" else "about")
    assert_equals_frame(make_dataset(tmp_path / "one.zip"))
    with zipfile.ZipFile(tmp_path / "one.zip", "a") as archive:
        archive.writestr("other.csv", "a,b\n1,2\n")
    with raises_error("ambiguous-member", "directory/d.csv", "other.csv", key="member"):
        make_dataset(tmp_path / "one.zip")
    assert_equals_frame(make_dataset(tmp_path / "one.zip", member="d.csv"))
    for suffix, module in (("gz", gzip), ("bz2", bz2), ("xz", lzma)):
        (tmp_path / f"d.csv.{suffix}").write_bytes(module.compress(format_csv().encode()))
        assert_equals_frame(make_dataset(tmp_path / f"d.csv.{suffix}"))
    write_workbook(tmp_path / "download", {"Data": [list(FRAME.columns), *FRAME.to_numpy().tolist()]})
    assert_equals_frame(make_dataset(tmp_path / "download", format="xlsx"))
    with raises_error("unknown-format", "xslx", "Did you mean 'xlsx'?", key="format"):
        make_dataset(tmp_path / "download", format="xslx")


def test_size_limit_applies_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    (tmp_path / "d.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10_000))
    with raises_error("file-too-large", 10_000):
        read_table(tmp_path / "d.csv.gz")
