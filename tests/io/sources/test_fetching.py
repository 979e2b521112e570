import gzip
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import numpy as np
import pytest
from diagnostics import raises_error
from study_helpers import StudyDirectory
from synthetic import make_blobs, make_dataset

from foldrank.cli.check import check_study
from foldrank.config import limits
from foldrank.core.hashing import hash_file
from foldrank.io.checksum import compute_checksum
from foldrank.io.readers import read_table
from foldrank.io.sources import downloading
from foldrank.io.sources.locations import get_digest_path

CSV = make_blobs().to_csv(index=False).encode()
OTHER_CSV = make_blobs(seed=1).to_csv(index=False).encode()


@pytest.mark.parametrize("failure", [503, "truncated", "timeout"])
def test_transient_failure_is_retried(failure, upstream, fetch_dataset, monkeypatch):
    monkeypatch.setattr(downloading, "TIMEOUT_SECONDS", 0.7)
    upstream.responses["/d.csv"] = [failure, CSV]
    assert fetch_dataset(url=f"{upstream.url}/d.csv").read_bytes() == CSV


@pytest.mark.parametrize(
    "header", ["3600", format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)], ids=["seconds", "date"]
)
def test_retry_after_is_honoured_up_to_a_limit(header, upstream, fetch_dataset, monkeypatch):
    monkeypatch.setattr(downloading, "MAX_RETRY_AFTER_SECONDS", 0.3)
    upstream.responses["/d.csv"] = [(429, {"Retry-After": header}, b""), CSV]
    fetch_dataset(url=f"{upstream.url}/d.csv")
    assert np.ptp(upstream.request_times) >= 0.3


@pytest.mark.parametrize(
    ("response", "code", "values", "request_count"),
    [
        (404, "download-failed", [404], 1),
        (500, "download-failed", [3, 500], 3),
        ((503, {"Retry-After": "soon"}, b""), "download-failed", [3, 503], 3),
        (b"<!DOCTYPE html><p>Sign in", "web-page", [], 1),
        (b"", "empty-file", [], 1),
        (b'{"error": "rate limit", "code": 7}', "no-rows", [], 1),
        (b"Error\nUnavailable\nRetry\n", "not-a-table", [], 1),
        (bytes(range(256)), "binary-file", [], 1),
        ((200, {"Content-Length": limits.MAX_FILE_BYTES + 1}, b""), "file-too-large", [limits.MAX_FILE_BYTES], 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_failed_download_stores_nothing(response, code, values, request_count, upstream, fetch_dataset, tmp_path):
    upstream.responses["/d.csv"] = response
    with raises_error(code, *values):
        fetch_dataset(url=f"{upstream.url}/d.csv")
    assert (upstream.request_counts["/d.csv"], list(tmp_path.iterdir())) == (request_count, [])


def test_download_is_stored_if_only_a_study_key_is_missing(upstream, fetch_dataset):
    upstream.responses["/d.csv"] = content = b"a,a,b\n1,2,x\n3,4,y\n"
    assert fetch_dataset(url=f"{upstream.url}/d.csv").read_bytes() == content


@pytest.mark.parametrize(
    ("address", "request_path", "keys"),
    [
        ("/my café.csv.gz", "/my%20caf%C3%A9.csv.gz", {}),
        ("/a%20b.csv.gz?v=1&raw", "/a%20b.csv.gz?v=1&raw", {}),
        ("/download/17", "/download/17", {"format": "csv.gz"}),
    ],
)
def test_url_is_escaped_once(address, request_path, keys, upstream, fetch_dataset):
    upstream.responses[request_path] = gzip.compress(CSV)
    dataset = make_dataset(fetch_dataset(url=upstream.url + address, **keys), **keys)
    np.testing.assert_array_equal(dataset.features.matrix, make_blobs().iloc[:, :-1])


@pytest.mark.parametrize("name", ["/d.csv", "/d.csv.gz"])
def test_gzip_content_encoding_is_decoded(name, upstream, fetch_dataset):
    upstream.responses[name] = 200, {"Content-Encoding": "gzip"}, gzip.compress(CSV)
    dataset = make_dataset(fetch_dataset(url=upstream.url + name))
    np.testing.assert_array_equal(dataset.features.matrix, make_blobs().iloc[:, :-1])


def test_pinned_checksum_must_match(upstream, fetch_dataset, tmp_path):
    upstream.responses["/d.csv"] = CSV
    with raises_error("checksum-mismatch", "0" * 32, key="checksum"):
        fetch_dataset(url=f"{upstream.url}/d.csv", checksum="0" * 32)
    (tmp_path / "d.csv").write_bytes(CSV)
    checksum = compute_checksum(read_table(tmp_path / "d.csv"))
    assert fetch_dataset(url=f"{upstream.url}/d.csv", checksum=checksum).read_bytes() == CSV


def test_second_fetch_replaces_an_unreadable_copy_but_keeps_a_valid_one(upstream, fetch_dataset):
    upstream.responses["/d.csv"] = [CSV, CSV, OTHER_CSV]
    path = fetch_dataset(url=f"{upstream.url}/d.csv")
    path.write_bytes(b"Service unavailable")
    get_digest_path(path).write_text(hash_file(path))
    assert fetch_dataset(url=f"{upstream.url}/d.csv").read_bytes() == CSV
    with raises_error("upstream-changed", compute_checksum(read_table(path))):
        fetch_dataset(url=f"{upstream.url}/d.csv")
    assert path.read_bytes() == CSV


@pytest.mark.slow
def test_study_downloads_once_repairs_corruption_and_refresh_compares(upstream, tmp_path):
    upstream.responses["/d.csv"] = [CSV, CSV, OTHER_CSV]
    study = StudyDirectory(tmp_path, f"datasets: [{{url: '{upstream.url}/d.csv'}}]\nclassifiers: [lda]")

    def run_check():
        return "\n".join(check_study(tmp_path / "study.yaml", timed=False))

    assert run_check() == run_check()
    assert upstream.request_counts["/d.csv"] == 1
    (path,) = tmp_path.glob("data/downloads/*.csv")
    path.write_bytes(CSV[: CSV.index(b"\n", 900)])
    assert "60 rows" in run_check()
    assert compute_checksum(read_table(path)) in study.run_study("--refresh", succeeds=False)
    assert path.read_bytes() == CSV
