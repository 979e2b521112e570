import json

import pytest
from study_helpers import ROOT

from foldrank.cli.catalogue import format_registry_markdown
from foldrank.config import study_spec
from foldrank.config.dataset_spec import CurvesSpec, DatasetSpec


def test_generated_files_are_current():
    assert (ROOT / "docs/registry.md").read_text(encoding="utf-8") == format_registry_markdown() + "\n"
    assert (
        json.loads((ROOT / "workflow/schemas/study.schema.json").read_text(encoding="utf-8"))
        == study_spec.StudySpec.model_json_schema()
    )


@pytest.mark.parametrize(
    ("pages", "models"),
    [
        (["config/README.md"], [study_spec.StudySpec, study_spec.ClassifierSpec, study_spec.TuningSpec]),
        (["docs/data.md", "docs/validation.md"], [DatasetSpec, CurvesSpec]),
    ],
)
def test_every_key_is_documented(pages, models):
    manual = "".join((ROOT / page).read_text(encoding="utf-8") for page in pages)
    assert [key for model in models for key in model.model_json_schema()["properties"] if f"`{key}" not in manual] == []
