"""`foldrank run`: a study through Snakemake."""

import json
import os
from pathlib import Path

from foldrank.core import package_data
from foldrank.core.errors import StudyError
from foldrank.execution import worker


def run_study(
    study_path: Path, cores: str, snakemake_arguments: list[str], debug: str | None = None, **flags: bool
) -> None:
    """Run the study, with each of `flags` that is set in its configuration, or evaluate the classifier `debug` here."""
    if debug:
        from foldrank.cli.debug import debug_classifier

        debug_classifier(study_path, debug)
        return
    if not study_path.is_file():
        raise StudyError("file-not-found", t"Study file not found: {study_path}. `foldrank init` writes one.")
    # Snakemake keeps only its last --config, and reads each value as YAML.
    config = ["--config", f"study={json.dumps(study_path.name, ensure_ascii=False)}"]
    config += [f"{name}=true" for name, is_set in flags.items() if is_set]
    arguments = ["--snakefile", str(package_data.SNAKEFILE), "--cores", cores, *snakemake_arguments]
    index = next((index for index, word in enumerate(arguments) if word in ("--config", "-C")), len(arguments))
    arguments[index : index + 1] = config
    os.chdir(study_path.absolute().parent)
    worker.start_server(Path(".snakemake/home"))  # its imports then run in parallel with those of Snakemake
    from foldrank.execution.snakemake_adapter import run_snakemake

    run_snakemake(arguments)
