"""The fork server's only import. It loads what every run needs, so that no worker pays for it."""

import gc
import importlib
import os

from foldrank.core.threads import get_thread_variables

# A job uses one core unless it has `threads`. The libraries read these variables when they are loaded.
os.environ.update(get_thread_variables(1), MPLBACKEND="agg")

gc.disable()  # imports create no garbage, and collection would take a tenth of their time
for _module in (
    "execution.tasks",
    "datasets.loading",
    "planning.preparation",
    "evaluation.checks",
    "evaluation.cross_validation",
    "execution.result_collection",
):
    importlib.import_module(f"foldrank.{_module}")
importlib.import_module("foldrank.classifiers.compiled.jit").load_compiler()
gc.freeze()
gc.enable()
