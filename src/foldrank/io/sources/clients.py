"""The clients for UCI, OpenML and CRAN. A client makes one attempt to download a dataset as a raw table."""

import hashlib
import os
import re
import socket
import urllib.request
from collections.abc import Callable, Iterator
from email.message import Message
from pathlib import Path, PurePosixPath
from urllib.response import addinfourl

import requests

from foldrank.config.dataset_spec import DatasetSpec, ReadOptions, strip_compression_suffix
from foldrank.core.errors import StudyError, make_diagnostic
from foldrank.core.text import format_suggestion
from foldrank.io.archives import Member, open_archive
from foldrank.io.readers import r_objects, read_table
from foldrank.io.sources.downloading import TIMEOUT_SECONDS, download_file, get_status, request_url
from foldrank.io.table import RawTable, deduplicate_names

_BASE_URLS = {
    "UCI": "https://archive.ics.uci.edu",
    "OPENML": "https://www.openml.org",
    "CRAN": "https://cran.r-project.org",
}
_UCI_BREAST_CANCER, _UCI_CHESS = 14, 22
_CHESS_FILE = "ml/machine-learning-databases/chess/king-rook-vs-king-pawn/kr-vs-kp.data"
_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_RANGE_AS_DATE = re.compile(rf"(\d+)-({'|'.join(_MONTHS)})")
_R_BINARY_SUFFIXES, _R_TEXT_SUFFIXES = (".rda", ".rdata"), (".csv", ".tab", ".txt")


def _get_base_url(service: str) -> str:
    """Return the URL of `service`, or of the mirror in the environment variable FOLDRANK_<service>_URL."""
    return os.environ.get(f"FOLDRANK_{service}_URL", _BASE_URLS[service]).rstrip("/")


def _set_roles(table: RawTable, targets: list[str], identifiers: list[str], ignored: list[str]) -> None:
    """Record the repository's column roles, and move the targets to the end, as in the bundled copies."""
    table.metadata.targets, table.metadata.identifiers, table.metadata.ignored = targets, identifiers, ignored
    table.columns |= {name: table.columns.pop(name) for name in targets}


class _SavingOpener(urllib.request.OpenerDirector):
    """A urllib opener that downloads each request to `path` and responds with that file."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    def open(self, fullurl: str | urllib.request.Request, data: object = None, timeout: object = None) -> addinfourl:
        url = fullurl if isinstance(fullurl, str) else fullurl.full_url
        download_file(url, self.path)
        return addinfourl(self.path.open("rb"), Message(), url, 200)


def download_uci(dataset_id: str, spec: DatasetSpec, directory: Path) -> RawTable:
    """Download the UCI dataset `dataset_id` through ucimlrepo, using `directory` for temporary files."""
    from ucimlrepo import fetch

    path = directory / "data.csv"
    if int(dataset_id) == _UCI_CHESS:  # its CSV lacks a column, and the target has the name of a feature
        download_file(f"{_get_base_url('UCI')}/{_CHESS_FILE}", path)
        return read_table(path)
    # ucimlrepo parses the file with pandas, which reads the labels NA and None as missing and 01 as 1. The opener
    # saves the file that pandas requests, so that it can be parsed again without a second download.
    fetch.API_BASE_URL, default_timeout = f"{_get_base_url('UCI')}/api/dataset", socket.getdefaulttimeout()
    urllib.request.install_opener(_SavingOpener(path))
    socket.setdefaulttimeout(TIMEOUT_SECONDS)  # ucimlrepo has no timeout parameter
    try:
        variables = fetch.fetch_ucirepo(id=int(dataset_id)).variables
    except (fetch.DatasetNotFoundError, ConnectionError) as error:
        # ucimlrepo wraps the network error, which determines whether to retry.
        raise error.__context__ or StudyError("dataset-not-found", t"UCI {dataset_id}: {error}", key="uci") from None
    finally:
        urllib.request.install_opener(None)
        socket.setdefaulttimeout(default_timeout)

    table = read_table(path, ReadOptions(header=True, separator=",", repeated_names="number"))
    variables.index = deduplicate_names([name.strip() for name in variables["name"]])
    _set_roles(table, *(list(variables.index[variables["role"] == role]) for role in ("Target", "ID", "Other")))
    table.metadata.categories = {name: [] for name, row in variables.iterrows() if row.get("type") == "Categorical"}
    if int(dataset_id) == _UCI_BREAST_CANCER:  # a spreadsheet converted ranges such as 5-9 to dates such as 9-May
        for texts in table.columns.values():
            texts[:] = [
                _RANGE_AS_DATE.sub(lambda date: f"{_MONTHS.index(date[2]) + 1}-{date[1]}", text) for text in texts
            ]
    return table


def download_openml(dataset_id: str, spec: DatasetSpec, directory: Path) -> RawTable:
    """Download the OpenML dataset `dataset_id`. scikit-learn's client would discard its identifier columns."""
    api_url, path = f"{_get_base_url('OPENML')}/api/v1/json/data", directory / "data.arff"
    try:
        description = request_url(f"{api_url}/{dataset_id}").json()["data_set_description"]
        features = request_url(f"{api_url}/features/{dataset_id}").json()["data_features"]["feature"]
    except requests.HTTPError as error:
        if error.response is None or error.response.status_code != 412:  # OpenML's status for a rejected request
            raise
        message = t"OpenML rejects the id {dataset_id}: {error.response.text[:500]}"
        raise StudyError("dataset-not-found", message, key="openml") from None
    download_file(description["url"], path)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
    if digest != description.get("md5_checksum", digest):
        raise ConnectionError("the file does not match OpenML's MD5 checksum")
    table = read_table(path, ReadOptions(repeated_names="number"))
    flags = ("is_target", "is_row_identifier", "is_ignore")
    _set_roles(table, *([item["name"].strip() for item in features if item[flag] == "true"] for flag in flags))
    if (status := description.get("status", "active")) != "active":
        message = t"OpenML lists this dataset as {status!r}, so it may be faulty. Check for a newer version."
        table.warnings.append(make_diagnostic("openml-inactive", message))
    for text in filter(None, map(description.get, ("error", "warning"))):
        table.warnings.append(make_diagnostic("openml-warning", t"OpenML reports a problem with this dataset: {text}"))
    return table


def download_cran(address: str, spec: DatasetSpec, directory: Path) -> RawTable:
    """Download the dataset `address`, PACKAGE/NAME or PACKAGE/NAME+NAME, from a CRAN source package."""
    package, _, joined_names = address.partition("/")
    names = joined_names.split("+")
    download_file(_find_package_url(package), directory / "package.tar.gz")
    with open_archive(directory / "package.tar.gz") as members:
        datasets = _list_datasets(members, package)
        if unknown := [name for name in names if name not in datasets]:
            advice = format_suggestion(unknown[0], datasets)
            message = t"The package {package!r} has no dataset {unknown[0]!r}. {advice}"
            raise StudyError("dataset-not-found", message, key="cran")
        paths = {name: datasets[name].extract(directory / datasets[name].path.name) for name in names}
    if joined_names in paths and paths[joined_names].suffix.lower() not in _R_BINARY_SUFFIXES:
        return read_table(paths[joined_names], spec.model_copy(update={"header": True}))  # as R's data() does
    objects = {name: r_objects.select_object(r_objects.load_r_file(path), spec, name) for name, path in paths.items()}
    if len(objects) > 1:
        return r_objects.join_fds_objects(objects)
    return r_objects.convert_r_object(objects[joined_names], spec)


def _find_package_url(package: str) -> str:
    """Return the URL of the current version of `package`, or else of its latest archived version."""
    base_url = _get_base_url("CRAN")
    for page, pattern, directory in (
        (f"web/packages/{package}/DESCRIPTION", r"(?m)^Version:\s*([\d.-]+)", ""),
        (f"src/contrib/Archive/{package}/", rf"{re.escape(package)}_([\d.-]+)\.tar\.gz", f"Archive/{package}/"),
    ):
        try:
            versions = re.findall(pattern, request_url(f"{base_url}/{page}").text)
        except requests.HTTPError as error:
            if get_status(error) == 404:
                continue
            raise
        if not versions:
            raise ConnectionError(f"{base_url}/{page} lists no version")
        latest = max(versions, key=lambda version: [int(part) for part in re.findall(r"\d+", version)])
        return f"{base_url}/src/contrib/{directory}{package}_{latest}.tar.gz"
    raise StudyError("package-not-found", t"CRAN has no package {package!r}, current or archived.", key="cran")


def _list_datasets(members: Iterator[Member], package: str) -> dict[str, Member]:
    """Return the readable files in the `data` directory of `package`, by the names of their datasets."""
    files = ((strip_compression_suffix(str(member.path)), member) for member in members)
    directory, suffixes = PurePosixPath(package, "data"), (*_R_BINARY_SUFFIXES, *_R_TEXT_SUFFIXES)
    return {file.stem: member for file, member in files if file.parent == directory and file.suffix.lower() in suffixes}


CLIENTS: dict[str, Callable[[str, DatasetSpec, Path], RawTable]] = {
    "uci": download_uci,
    "openml": download_openml,
    "cran": download_cran,
}
