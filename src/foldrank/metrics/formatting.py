"""Formatting of metric values."""

from dataclasses import dataclass, replace
from typing import Self

from foldrank.metrics import METRICS, Metric


def format_fixed(value: float, decimals: int, *, signed: bool = False) -> str:
    """Format `value` with `decimals` digits and a typographic minus. With `signed`, nonzero values have a sign."""
    value = float(f"{value:.12g}")  # so that rounding error cannot make equal scores print differently
    text = f"{value:{'+' if signed else ''}z,.{decimals}f}".replace("-", "−")
    return text.lstrip("+") if round(value, decimals) == 0 else text


@dataclass(frozen=True)
class ScoreScale:
    """Display format of a score.

    Attributes
    ----------
    name : str
        Display name, capitalised as in the middle of a sentence.
    decimals : int
        Number of displayed decimals.
    percent : bool
        Whether the stored fraction is displayed as a percentage.
    lower_is_better : bool
        Whether the score is a loss.
    """

    name: str
    decimals: int
    percent: bool = False
    lower_is_better: bool = False

    @classmethod
    def from_metric(cls, metric: Metric) -> Self:
        """Return the default format of `metric`."""
        return cls(metric.label, 1 if metric.is_percentage else 3, metric.is_percentage, metric.sign < 0)

    def add_decimal(self) -> Self:
        """Return a copy with one more decimal."""
        return replace(self, decimals=self.decimals + 1)

    @property
    def sign(self) -> int:
        """1 if higher is better, -1 if lower is better."""
        return -1 if self.lower_is_better else 1

    @property
    def title(self) -> str:
        """`name` with an initial capital."""
        return self.name[0].upper() + self.name[1:]

    @property
    def heading(self) -> str:
        """`title` with its unit."""
        return self.title + " (%)" * self.percent

    @property
    def label(self) -> str:
        """`name` with its unit."""
        return self.name + " (%)" * self.percent

    @property
    def factor(self) -> int:
        """Ratio of the displayed value to the stored value."""
        return 100 if self.percent else 1

    def format_score(self, score: float) -> str:
        """Format `score` with its unit."""
        return format_fixed(score * self.factor, self.decimals) + "%" * self.percent

    def format_difference(self, difference: float) -> str:
        """Format the absolute value of `difference` with its unit."""
        return format_fixed(abs(difference) * self.factor, self.decimals) + " points" * self.percent


ACCURACY_SCALE = ScoreScale.from_metric(METRICS["accuracy"])
