from itertools import batched

import numpy as np
import pytest
from diagnostics import raises_error
from synthetic import prepare_entry

from foldrank.io.readers import read_table

SPECTRA = np.random.default_rng(0).integers(-99, 999, (8, 12))
LABELS = ["alcohol", "ester"] * 4


def format_block(title, values, line_width=6):
    header = f"##TITLE={title}\n##XUNITS=1/CM\n##YUNITS=ABSORBANCE\n##YFACTOR=0.001 $$ a comment\n"
    header += "##FIRSTX=1000\n##LASTX=1044\n##NPOINTS=12\n##XYDATA=(X++(Y..Y))\n"
    lines = (
        " ".join(map(str, [1000 + 4 * line_width * index, *line]))
        for index, line in enumerate(batched(values, line_width, strict=False))
    )
    return header + "\n".join(lines) + "\n##END=\n"


@pytest.mark.parametrize(("suffix", "line_width"), [("jdx", 6), ("dx", 5), ("txt", 6)])
def test_directory_of_spectra(suffix, line_width, tmp_path):
    for index, (label, values) in enumerate(zip(LABELS, SPECTRA, strict=True)):
        (tmp_path / "scans" / label).mkdir(parents=True, exist_ok=True)
        (tmp_path / "scans" / label / f"{index}.{suffix}").write_text(format_block(index, values, line_width))
    dataset = prepare_entry(tmp_path, path="scans")[0]
    np.testing.assert_allclose(dataset.features.matrix, np.vstack([SPECTRA[::2], SPECTRA[1::2]]) / 1000)
    np.testing.assert_array_equal(dataset.features.grid, range(1000, 1045, 4))
    assert dataset.labels == ["alcohol", "ester"]


def test_compound_file(tmp_path):
    blocks = [format_block(f"{LABELS[index]}_{index}", values) for index, values in enumerate(SPECTRA)]
    (tmp_path / "d.jdx").write_text("##TITLE=all\n##DATA TYPE=LINK\n" + "".join(blocks) + "##END=\n")
    dataset = prepare_entry(tmp_path, path="d.jdx", curves={"samples": "columns"})[0]
    np.testing.assert_allclose(dataset.features.matrix, SPECTRA / 1000)


def test_truncated_spectrum_is_rejected(tmp_path):
    (tmp_path / "d.jdx").write_text(format_block("a", SPECTRA[0, :9]))
    with raises_error("malformed-file"):
        read_table(tmp_path / "d.jdx")
