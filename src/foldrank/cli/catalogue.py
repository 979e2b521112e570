"""The registries as text for `foldrank list`, and as Markdown for the manual."""

from collections.abc import Iterator

from foldrank.classifiers.registry import CLASSIFIERS
from foldrank.core.registry import RegistryEntry, SearchSpace, format_values
from foldrank.preprocessing.registry import BASES, SELECTORS, STEPS

_SECTIONS = {
    "Classifiers": {name: entry for name, entry in CLASSIFIERS.items() if not entry.on_curves},
    "Classifiers for curves only": {name: entry for name, entry in CLASSIFIERS.items() if entry.on_curves},
    "Bases": BASES,
    "Steps": STEPS,
    "Selectors": SELECTORS,
}
_LEGEND = (
    "n and p are the rows and features that the estimator is trained on. The search space takes the grid's "
    "place under `tuning.budget`, or where there is no grid."
)


def list_registries() -> Iterator[str]:
    """Yield every registry entry with its default grid and search space, as aligned lines."""
    width = max(len(name) for entries in _SECTIONS.values() for name in entries) + 2
    for title, entries in _SECTIONS.items():
        yield title
        for name, entry in entries.items():
            search = [f"search: {'; '.join(_format_parameters(entry.search))}"] if entry.search else []
            yield f"  {name:<{width}}{entry.summary}"
            yield from (f"  {'':<{width}}  {line}" for line in [*_format_defaults(entry), *search])
        yield ""
    yield _LEGEND


def format_registry_markdown() -> str:
    """Return the content of `docs/registry.md`."""
    lines = ["# Classifiers, bases and steps", "", f"`foldrank list` prints the same. {_LEGEND}"]
    for title, entries in _SECTIONS.items():
        lines += ["", f"## {title}", "", "| Name | Method | Default grid | Search space |", "|---|---|---|---|"]
        for name, entry in entries.items():
            grid, space = "; ".join(_format_defaults(entry)), "; ".join(_format_parameters(entry.search))
            lines.append(f"| `{name}` | {entry.summary} | {grid} | {space} |")
    return "\n".join(lines)


def _format_parameters(space: SearchSpace) -> list[str]:
    return [f"{key}: {format_values(values)}" for key, values in space.items()]


def _format_defaults(entry: RegistryEntry) -> list[str]:
    return _format_parameters({**entry.grid, "members": entry.members} if entry.members else entry.grid)


if __name__ == "__main__":
    print(format_registry_markdown())
