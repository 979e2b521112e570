"""External programs that the report tests require."""

import os
import shutil

import pytest


def require_program(name, package):
    """Return the path of the program `name`. If it is missing, fail the test in CI and skip it elsewhere."""
    if path := shutil.which(name):
        return path
    reason = f"{name} is not on PATH; install the Debian package {package} or its equivalent"
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
