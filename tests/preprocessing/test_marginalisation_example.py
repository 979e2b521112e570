"""The CONAPO example, on a synthetic file in CONAPO's format."""

import runpy
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "marginalisation.py"))


@pytest.fixture(name="conapo_file")
def write_conapo_file(tmp_path):
    rng = np.random.default_rng(0)
    index = rng.standard_normal(120)
    table = pd.DataFrame({name: 50 + 10 * index + rng.normal(0, 5, 120) for name in EXAMPLE["INPUTS"]})
    table = table.assign(CVE_MUN=np.r_[29001:29041, 30001:30041, 30001:30041], MUN="Acatlán", IM=index)
    table["AÑO"] = np.repeat([2000, 2000, 2005], 40)
    table.loc[table["AÑO"] == 2005, "OVSDSE"] = np.nan
    path = tmp_path / "conapo.csv"
    table.rename(columns={"PL5000": "PL<5000"}).to_csv(path, index=False, encoding="latin-1", na_rep="-")
    return path


def run_example(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["marginalisation.py", *map(str, arguments)])
    EXAMPLE["main"]()


def test_noise_scores_as_high_without_centring(conapo_file, monkeypatch, capsys):
    run_example(monkeypatch, conapo_file, "--index", conapo_file.with_name("index.csv"))
    lines = capsys.readouterr().out.splitlines()
    ratios = {line[:28].strip(): [float(word[:-1]) for word in line[28:].split()] for line in lines[3:8]}
    assert min(ratios["Thesis' mixture, uncentred"]) > 99.9
    assert ratios["Thesis' mixture, centred"][2] < 20
    index = pd.read_csv(conapo_file.with_name("index.csv"))
    assert sorted(index["CVE_MUN"]) == list(range(30001, 30041))
    assert index["centred_first"].corr(index["IM"]) > 0.9


def test_download(conapo_file):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=conapo_file.parent)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        table = EXAMPLE["read_municipalities"](f"http://127.0.0.1:{server.server_port}/conapo.csv")
    assert table["MUN"].tolist() == ["Acatlán"] * 40


def test_missing_column_is_reported(tmp_path, monkeypatch, capsys):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(SystemExit):
        run_example(monkeypatch, tmp_path / "other.csv")
    assert "CVE_MUN" in capsys.readouterr().err
