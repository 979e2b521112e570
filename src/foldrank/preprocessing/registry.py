"""Registry of the bases, steps and feature selectors that a study can name."""

from foldrank.core.registry import RegistryEntry, ShapeDependent

_PACKAGE = "foldrank.preprocessing"


def _get_pca_sizes(row_count: int, feature_count: int) -> list[int]:
    return [count for count in (2, 5, 10) if count < min(row_count, feature_count)] or [1]


def _get_kernel_pca_sizes(row_count: int, feature_count: int) -> list[int]:
    return [count for count in (2, 5, 10) if count < row_count] or [1]


def _make_curve_entry(path: str, summary: str) -> RegistryEntry:
    return RegistryEntry(f"{_PACKAGE}.{path}", summary, on_curves=True)


def _make_basis_entry(path: str, summary: str, sizes: list[int]) -> RegistryEntry:
    return RegistryEntry(f"{_PACKAGE}.{path}", summary, grid={"size": sizes}, on_curves=True, size_param="size")


BASES: dict[str, RegistryEntry] = {
    "bspline": _make_basis_entry("basis.BSplineBasis", "Coefficients of cubic B-splines", [5, 10, 20]),
    "fpca": _make_basis_entry("decomposition.FunctionalPCA", "Functional principal component scores", [2, 5, 10]),
    "fourier": _make_basis_entry("basis.FourierBasis", "Fourier coefficients", [5, 11, 21]),
    "pls": _make_basis_entry("decomposition.FunctionalPLS", "Functional partial least squares scores", [2, 4, 8]),
}

STEPS: dict[str, RegistryEntry] = {
    "derivative": RegistryEntry(
        f"{_PACKAGE}.basis.Derivatives", "Derivative of a B-spline fit", params={"orders": 1}, on_curves=True
    ),
    "snv": _make_curve_entry("spectra.StandardNormalVariate", "Standard normal variate"),
    "savgol": _make_curve_entry("spectra.SavitzkyGolay", "Savitzky-Golay smoothing or derivative"),
    "msc": _make_curve_entry("spectra.ScatterCorrection", "Multiplicative scatter correction"),
    "baseline": _make_curve_entry("baseline.BaselineCorrection", "Each curve less its baseline"),
    "normalise": _make_curve_entry("spectra.Normaliser", "Each curve over its norm"),
    "kernel-smoother": _make_curve_entry("smoothing.KernelSmoother", "Local mean or local line"),
    "spline-smoother": _make_curve_entry("smoothing.SplineSmoother", "B-spline fit with a roughness penalty"),
    "shift-registration": _make_curve_entry("registration.ShiftRegistration", "Each curve slid to the training mean"),
    "elastic-registration": _make_curve_entry(
        "registration.ElasticRegistration", "Each curve's axis warped to a training template"
    ),
    "pca": RegistryEntry(
        f"{_PACKAGE}.decomposition.PrincipalComponents",
        "Principal component scores",
        grid={"components": ShapeDependent("2, 5, 10, below n and p", _get_pca_sizes)},
        size_param="components",
    ),
    "kpca": RegistryEntry(
        f"{_PACKAGE}.decomposition.KernelPCA",
        "Kernel principal component scores, from one kernel or a mixture",
        grid={"components": ShapeDependent("2, 5, 10, below n", _get_kernel_pca_sizes)},
        size_param="components",
    ),
}


def _make_selector_entry(class_name: str, summary: str) -> RegistryEntry:
    return RegistryEntry(f"{_PACKAGE}.selection.{class_name}", summary, grid={"k": [5, 10, 20]}, size_param="k")


SELECTORS: dict[str, RegistryEntry] = {
    "mi": _make_selector_entry("MutualInformation", "Mutual information with the class"),
    "mifs": _make_selector_entry("MIFS", "Mutual information less the summed redundancy"),
    "mrmr": _make_selector_entry("MRMR", "Mutual information less the mean redundancy"),
    "jmi": _make_selector_entry("JMI", "Joint mutual information with each chosen feature"),
    "cmim": _make_selector_entry("CMIM", "Least information given any one chosen feature"),
    "cmi": _make_selector_entry("ConditionalInformation", "Information given all chosen features"),
    "two-stage": _make_selector_entry("TwoStage", "MIFS among the 100 most informative features"),
}
