"""Paths of the workflow, the example studies and the bundled data."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]

# A wheel contains a copy of the checkout's top-level directories.
ROOT_DIRECTORY = next(_PACKAGE_DIRECTORY.glob("_resources"), _PACKAGE_DIRECTORY.parents[1])
SNAKEFILE = ROOT_DIRECTORY / "Snakefile"
CONFIG_DIRECTORY = ROOT_DIRECTORY / "config"
BUNDLED_DIRECTORY = ROOT_DIRECTORY / "data" / "bundled"
SUITES_DIRECTORY = ROOT_DIRECTORY / "data" / "suites"
PUBLISHED_SCORES_PATH = ROOT_DIRECTORY / "data" / "published.csv"

DEFAULT_STUDY, STARTER_STUDY = CONFIG_DIRECTORY / "config.yaml", CONFIG_DIRECTORY / "starter.yaml"
EXAMPLE_STUDIES = {"thesis": DEFAULT_STUDY} | {
    name: CONFIG_DIRECTORY / f"{name}.yaml"
    for name in ("curves", "extended", "high-dimensional", "boosting", "bakeoff", "uci121")
}
