import pytest
from diagnostics import raises_error

from foldrank.core.package_data import BUNDLED_DIRECTORY
from foldrank.io.sources.catalogue import find_bundled_dataset, get_citations, load_catalogue


def test_catalogue_lists_every_bundled_file():
    assert set(BUNDLED_DIRECTORY.glob("*.csv")) == {dataset.path for dataset in load_catalogue().values()}


@pytest.mark.parametrize("dataset", load_catalogue().values(), ids=load_catalogue())
def test_bundled_dataset_has_credit_citation_and_notice(dataset):
    assert dataset.credit
    citations = get_citations(f"bundled: {dataset.name}")
    assert list(citations) == dataset.citations != []
    for key, entry in citations.items():
        assert entry.count("@") == 1 and f"{{{key}," in entry and entry.count("{") == entry.count("}")
    assert f"`{dataset.name}`" in (BUNDLED_DIRECTORY.parent / "NOTICE.md").read_text(encoding="utf-8")


def test_citations_by_upstream_source():
    assert "10.24432/C52P4X" in get_citations("uci: 45")["janosi1989"]
    assert get_citations("cran: fds/aa+ao") == get_citations("bundled: phoneme")
    assert get_citations("uci: 4") == get_citations("path: wine") == get_citations("bundled: removed") == {}


def test_unknown_bundled_name():
    with raises_error("unknown-bundled-dataset", "vine", "Did you mean 'wine'?", key="bundled"):
        find_bundled_dataset("bundled", "vine")
