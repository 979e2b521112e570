"""A loopback server that imitates UCI, OpenML and CRAN, for the real clients."""

import gzip
import io
import json
import os
import tarfile
import threading
import time
import warnings
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import rdata
import sklearn.datasets

from foldrank.config.dataset_spec import DatasetSpec
from foldrank.io.sources import downloading
from foldrank.io.sources.fetching import fetch_source
from foldrank.io.sources.locations import get_local_path


class RequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        response = server.responses.get(self.path, 404)
        if isinstance(response, list):
            response = response[min(server.request_counts[self.path], len(response) - 1)]
        server.request_counts[self.path] += 1
        server.request_times.append(time.monotonic())
        if response == "timeout":
            server.stopped.wait(20)
            return
        match response:
            case "truncated":
                response = 200, {"Content-Length": 1000}, b"a,b\n1,2\n"
            case int():
                response = response, {}, b""
            case bytes():
                response = 200, {}, response
        status, headers, body = response
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class UpstreamServer(ThreadingHTTPServer):
    """`responses` maps a path to a body, a status, (status, headers, body), or a list of them for each request."""

    def __init__(self, temporary_directory):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.temporary_directory, self.url = temporary_directory, f"http://127.0.0.1:{self.server_port}"
        self.responses, self.request_counts, self.request_times = {}, Counter(), []
        self.stopped = threading.Event()

    def add_uci_dataset(self, dataset_id, frame, roles, *, has_file=True, categorical=()):
        path = f"/static/public/{dataset_id}/data.csv"
        variables = [
            {
                "name": name,
                "role": roles.get(name, "Feature"),
                "type": "Categorical" if name in categorical else "Integer",
            }
            for name in frame
        ]
        data = {"uci_id": dataset_id, "name": "x", "data_url": self.url + path if has_file else None}
        data |= {"variables": variables, "additional_info": None, "intro_paper": None}
        self.responses[f"/api/dataset?id={dataset_id}"] = json.dumps({"status": 200, "data": data}).encode()
        self.responses[path] = frame.to_csv(index=False).encode()

    def add_cran_package(self, package, files, *, version="1.0", archived=False):
        """`files` maps the names in `data/` to bytes, or to a dict of R objects."""
        buffer, path = io.BytesIO(), self.temporary_directory / "member"
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive, warnings.catch_warnings(action="ignore"):
            for name, content in files.items():
                path.write_bytes(content) if isinstance(content, bytes) else rdata.write_rda(path, content)
                archive.add(path, f"{package}/data/{name}")
        file_name, directory = f"{package}_{version}.tar.gz", "/src/contrib/"
        if archived:
            directory += f"Archive/{package}/"
            self.responses[directory] = self.responses.get(directory, b"<html>") + f'<a href="{file_name}">'.encode()
        else:
            self.responses[f"/web/packages/{package}/DESCRIPTION"] = (
                f"Package: {package}\nVersion: {version}\n".encode()
            )
        self.responses[directory + file_name] = buffer.getvalue()

    def add_openml_dataset(self, dataset_id, **description_fields):
        """Serve OpenML's responses as scikit-learn recorded them, except the file's URL. Return the ARFF file."""
        directory = Path(sklearn.datasets.__file__).parent / f"tests/data/openml/id_{dataset_id}"
        description, features, arff = (
            gzip.decompress(next(directory.glob(pattern)).read_bytes())
            for pattern in (f"api-v1-jd-{dataset_id}.*", f"api-v1-jdf-{dataset_id}.*", "*.arff.gz")
        )
        description = json.loads(description)
        description["data_set_description"] |= {"url": f"{self.url}/file", **description_fields}
        self.responses[f"/api/v1/json/data/{dataset_id}"] = json.dumps(description).encode()
        self.responses |= {f"/api/v1/json/data/features/{dataset_id}": features, "/file": arff}
        return arff


@pytest.fixture(name="upstream", autouse=True)
def start_upstream_server(monkeypatch, tmp_path_factory):
    with UpstreamServer(tmp_path_factory.mktemp("upstream")) as server:
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)
        # As the proxy, the server also receives any request for another host, which thus fails on this machine.
        for name in ("FOLDRANK_UCI_URL", "FOLDRANK_OPENML_URL", "FOLDRANK_CRAN_URL", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloading, "INITIAL_BACKOFF_SECONDS", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.stopped.set()
        server.shutdown()


@pytest.fixture(name="fetch_dataset")
def make_fetch_function(tmp_path):
    def fetch_dataset(**keys):
        spec = DatasetSpec(**keys)
        fetch_source(spec, tmp_path)
        return get_local_path(spec, tmp_path)

    return fetch_dataset
