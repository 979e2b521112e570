"""Print docs/api.md from the docstrings of the public functions and classes."""

import inspect
import re
from annotationlib import Format
from pydoc import locate

import foldrank
import foldrank.information
from foldrank.classifiers.registry import CLASSIFIERS
from foldrank.preprocessing.registry import BASES, SELECTORS, STEPS

_SECTION_HEADING = re.compile(r"^([A-Z][a-z]+(?: [A-Z]?[a-z]+)?)\n-+\n", re.MULTILINE)
_FIELD = re.compile(r"^(\S.*)\n?((?:(?:    .*)?\n|    .*)*)", re.MULTILINE)
_FIELD_SECTIONS = ("Parameters", "Returns", "Yields", "Attributes", "Raises")
_BASE_CLASSES = [
    "foldrank.classifiers.boosters.base.BaseBooster",
    "foldrank.classifiers.rocket.classifiers.BaseRocket",
    "foldrank.preprocessing.kernel_mixture.KernelMixture",
    "foldrank.preprocessing.selection.ForwardSelector",
]


def list_public_paths() -> dict[str, list[str]]:
    """Return the import paths of the public objects, by section."""

    def list_estimators(entries: dict) -> list[str]:
        return sorted({entry.path for entry in entries.values() if entry.path.startswith("foldrank.")})

    returned = ["foldrank.evaluation.pipeline.TunedPipeline", "foldrank.results.store.Results"]
    return {
        "Functions": [*(f"foldrank.{name}" for name in foldrank.__all__), "foldrank.report.render", *returned],
        "Classifiers": list_estimators(CLASSIFIERS),
        "Bases, steps and selectors": list_estimators(BASES | STEPS | SELECTORS),
        "Shared parameters": _BASE_CLASSES,
        "Information measures": [f"foldrank.information.{name}" for name in foldrank.information.__all__],
    }


def format_signature(member: object) -> str:
    """Return the parameters and their defaults. The docstring gives the types."""
    signature = inspect.signature(member, annotation_format=Format.STRING)
    parameters = [item.replace(annotation=item.empty) for item in signature.parameters.values()]
    return str(signature.replace(parameters=parameters, return_annotation=signature.empty))


def format_docstring(text: str) -> str:
    """Convert a NumPy-style docstring to Markdown."""
    summary, *parts = _SECTION_HEADING.split(text)
    blocks = [summary.strip()]
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title in _FIELD_SECTIONS:
            fields = ((name, " ".join(description.split())) for name, description in _FIELD.findall(body))
            body = "\n".join(f"- `{name}`" + f": {description}" * bool(description) for name, description in fields)
        blocks.append(f"**{title}**\n\n{body.strip()}")
    return "\n\n".join(blocks)


def format_reference() -> str:
    """Return the whole page."""
    blocks = ["# API reference", "Generated from the docstrings by `docs/generate_api.py`."]
    for title, paths in list_public_paths().items():
        blocks.append(f"## {title}")
        for path in paths:
            member = locate(path)
            is_constructed = not path.endswith(("Results", "TunedPipeline", "StudyError"))
            signature = format_signature(member) if is_constructed else ""
            name = path.rpartition(".")[2]
            blocks += [f"### {name}", f"`{path}{signature}`", format_docstring(inspect.getdoc(member))]
    return "\n\n".join(blocks)


if __name__ == "__main__":
    print(format_reference())
