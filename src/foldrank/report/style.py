"""Colours, markers and line styles, shared by the HTML and the figures."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR, BAND_COLOUR = "#1c2330", "#5d6675", "#dfe3e9", "#eef1f5"
BAR_COLOUR = "#c3cad5"

# Five of Okabe and Ito's colours, two of Paul Tol's and a near-black: all differ in hue or lightness.
_CLASSIFIER_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#882255", "#30343c", "#999933"]
# Paul Tol's high-contrast and muted schemes, distinct from the colours of classifiers.
_CLASS_COLOURS = ["#004488", "#ddaa33", "#bb5566", "#44aa99", "#aa4499", "#88ccee", "#117733", "#777777"]
_LINE_STYLES = ["-", "--", ":", "-."]

type MarkerVertices = tuple[tuple[float, float], ...]


def _make_marker(vertex_count: int, rotation: float, *radii: float) -> MarkerVertices:
    """Create a polygon, clockwise from `rotation` degrees past the top. Several `radii` alternate to form a star."""
    angles = [math.radians(rotation + 360 * index / vertex_count) for index in range(vertex_count)]
    return tuple(
        (round(radius * math.sin(angle), 3), round(radius * math.cos(angle), 3))
        for angle, radius in zip(angles, radii * vertex_count, strict=False)
    )


# 7 markers and 8 colours give 56 distinct combinations.
_MARKERS = [
    _make_marker(20, 0, 0.8),
    _make_marker(4, 45, 1),
    _make_marker(3, 0, 1),
    _make_marker(4, 0, 1),
    _make_marker(3, 180, 1),
    _make_marker(8, 45, 1.15, 0.5),
    _make_marker(10, 0, 1.1, 0.55),
]


@dataclass(frozen=True)
class PlotStyle:
    """Style of one classifier or class."""

    colour: str
    marker: MarkerVertices
    linestyle: str


type PlotStyles = dict[str, PlotStyle]


def make_styles(names: Iterable[str], *, are_classes: bool = False) -> PlotStyles:
    """Assign a style to each distinct classifier or class in `names`."""
    colours = _CLASS_COLOURS if are_classes else _CLASSIFIER_COLOURS
    return {
        name: PlotStyle(
            colours[index % len(colours)],
            _MARKERS[index % len(_MARKERS)],
            _LINE_STYLES[index // len(colours) % len(_LINE_STYLES)],
        )
        for index, name in enumerate(dict.fromkeys(names))
    }
