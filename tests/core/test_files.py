"""Publishing replaces only the files that foldrank wrote and that are unmodified."""

import shutil

import numpy as np
import pytest
from synthetic import make_blobs

import foldrank
from foldrank.core.files import publish_files


def read_texts(directory):
    return {path.read_text() for path in directory.rglob("*") if path.is_file() and not path.name.startswith(".")}


@pytest.mark.parametrize("seed", range(20))
def test_publishing_keeps_user_files_and_removes_outdated_outputs(seed, tmp_path):
    rng, directory, source = np.random.default_rng(seed), tmp_path / "out", tmp_path / "new"
    names, user_texts = ["a.tex", "b.bib", "figures/c.svg", "figures/d.pdf"], set()
    (directory / "figures").mkdir(parents=True)
    for step in range(6):
        for name in rng.choice(names, rng.integers(3), replace=False):
            if not ((directory / name).exists() and (directory / name).read_text() in user_texts):
                (directory / name).write_text(text := f"user {step} {name}")
                user_texts.add(text)
        shutil.rmtree(source, ignore_errors=True)
        (source / "figures").mkdir(parents=True)
        outputs = {name: f"output {step} {name}" for name in rng.choice(names, rng.integers(1, 5), replace=False)}
        for name, text in outputs.items():
            (source / name).write_text(text)
        moved_texts = read_texts(directory / "set-aside")
        _, warnings = publish_files(source, directory)
        assert read_texts(directory) == {*user_texts, *outputs.values()}
        assert {name: (directory / name).read_text() for name in outputs} == outputs
        has_moved = read_texts(directory / "set-aside") != moved_texts
        assert [warning.code for warning in warnings] == ["files-moved"] * has_moved


@pytest.mark.slow
def test_run_moves_existing_and_edited_files_instead_of_overwriting(tmp_path, capfd):
    names = ["reports/references.bib", "reports/methods.tex", "results/scores.parquet", "results/replication.parquet"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"my {name}")

    def run_comparison():
        foldrank.compare(make_blobs(), "kind", ["lda"], folds=2, output=tmp_path)
        return capfd.readouterr().err, {path.read_text() for path in tmp_path.glob("*/set-aside/*/*")}

    output, moved_texts = run_comparison()
    assert moved_texts == {f"my {name}" for name in names[:3]}
    assert all(str(path) in output for path in tmp_path.glob("*/set-aside/*"))
    assert (tmp_path / names[3]).read_text() == f"my {names[3]}"
    assert foldrank.load_results(tmp_path / "results").replication is None

    (tmp_path / "reports/methods.tex").write_text("my edit")
    assert run_comparison()[1] == moved_texts | {"my edit"}
