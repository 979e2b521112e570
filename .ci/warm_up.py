"""Write the bytecode and compile the kernels once. Otherwise each process of the tests would do so at the same time."""

import importlib
import pkgutil

import foldrank
from foldrank.classifiers.registry import CLASSIFIERS

for module in pkgutil.walk_packages(foldrank.__path__, "foldrank."):
    if module.name != "foldrank.__main__":
        importlib.import_module(module.name)
for name in ("catboost", "lightgbm", "xgboost", "matplotlib.backends.backend_pdf", "matplotlib.backends.backend_svg"):
    importlib.import_module(name)
for entry in CLASSIFIERS.values():
    if hasattr(estimator := pkgutil.resolve_name(entry.path), "warm_up"):
        estimator.warm_up()
