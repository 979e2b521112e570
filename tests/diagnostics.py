"""Assertions on the code, key, line and values of errors and warnings."""

from contextlib import contextmanager

import pytest

from foldrank import StudyError


def assert_diagnostic(diagnostics, code, *values, **attributes):
    """Assert that one of `diagnostics` has `code`, all `values`, and `attributes` such as `key` and `line`."""
    matches = [
        diagnostic
        for diagnostic in diagnostics
        if diagnostic.code == code
        and all(value in diagnostic.values for value in values)
        and all(getattr(diagnostic, name) == value for name, value in attributes.items())
    ]
    assert matches, f"expected {code} with {values} and {attributes}; got {list(diagnostics)}"
    return matches[0]


@contextmanager
def raises_error(code, *values, **attributes):
    """Assert that the block raises a `StudyError` that satisfies `assert_diagnostic`."""
    with pytest.raises(StudyError) as caught:
        yield caught
    assert_diagnostic(caught.value.diagnostics, code, *values, **attributes)
