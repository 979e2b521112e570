import numpy as np
from synthetic import make_dataset


def test_ucr_files_have_curves_and_labels(tmp_path):
    values, y = np.random.default_rng(0).normal(size=(8, 10)).round(3), [1, 2] * 4
    rows = [list(map(str, row)) for row in values]
    (tmp_path / "A.ts").write_text(
        "#x\n@classLabel true 1 2\n@data\n" + "".join(f"{','.join(r)}:{c}\n" for r, c in zip(rows, y, strict=True))
    )
    (tmp_path / "A_TRAIN.tsv").write_text("".join("\t".join([str(c), *r]) + "\n" for r, c in zip(rows, y, strict=True)))
    for name in ("A.ts", "A_TRAIN.tsv"):
        dataset = make_dataset(tmp_path / name)
        np.testing.assert_array_equal(dataset.features.matrix, values)
        assert (dataset.labels, dataset.features.grid.tolist()) == (["1", "2"], list(range(1, 11)))
