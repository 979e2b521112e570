import ast
import pickle

import numpy as np
from diagnostics import raises_error
from study_helpers import ROOT

from foldrank.core.errors import StudyError, collect_errors, make_diagnostic, prefix_errors, raise_errors


def test_template_interpolations_become_values():
    name, count, labels = "age", np.int64(1200), ["a", "b"]
    diagnostic = make_diagnostic("example", t"{name!r} has {count:,} rows of {labels}.", key="drop")
    assert diagnostic.message == "'age' has 1,200 rows of 'a', 'b'."
    assert (diagnostic.values, diagnostic.key) == (("age", 1200, "a", "b"), "drop")


def test_collected_errors_are_raised_together_and_survive_pickling():
    errors = []
    for index in range(2):
        with collect_errors(errors), prefix_errors("data.csv"):
            raise StudyError(f"code-{index}", t"Row {index}.")
    with raises_error("code-1", "data.csv", 1) as caught:
        raise_errors(errors)
    restored = pickle.loads(pickle.dumps(caught.value))
    assert str(restored) == "2 errors:\n  - data.csv: Row 0.\n  - data.csv: Row 1."
    assert restored.diagnostics == caught.value.diagnostics


def test_every_literal_code_in_source_is_kebab_case():
    codes = {
        node.args[0].value
        for path in (ROOT / "src").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("StudyError", "make_diagnostic")
        if isinstance(node.args[0], ast.Constant)
    }
    assert len(codes) > 50
    assert [code for code in codes if not code.replace("-", "").isalnum() or not code.islower()] == []
