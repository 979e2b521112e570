"""Kernel PCA on the marginalisation of Veracruz' municipalities, after Montano Rivas' thesis.

    python examples/marginalisation.py [FILE or URL] [--index index.csv]

The thesis reports that one kernel component explains 99.93% where PCA's explains 56.7%. This reproduces both
figures, and shows that the first measures only the missing centring. The data are CONAPO's "Índice de
marginación por municipio 1990-2015": the full file, which is downloaded if none is given, or an extract.
"""

import argparse
import io
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pandas as pd
from scipy.stats import zscore

from foldrank.core.array_types import Floats
from foldrank.preprocessing.decomposition import KernelPCA

URL = (
    "http://www.conapo.gob.mx/work/models/CONAPO/Marginacion/Datos_Abiertos/Municipio/"
    "Base_Indice_de_marginacion_municipal_90-15.csv"
)
INPUTS = ["POB_TOT", "ANALF", "SPRIM", "OVSDSE", "OVSEE", "OVSAE", "VHAC", "OVPT", "PL5000", "PO2SM"]
VERACRUZ = 30
YEAR = 2000  # the thesis says 2005, but its eigenvalues are those of 2000

# The thesis' solution: each kernel's width and weight. It calls them Gaussian, but its numbers come from
# the unsquared distance.
MIXTURE = {
    30.45975: 0.001493624,
    30.82689: 0.01783509,
    33.73920: 0.03348784,
    35.01175: 0.05917433,
    39.76460: 0.06304301,
    45.08298: 0.07571440,
    60.74184: 0.1272002,
    62.41404: 0.1568798,
    68.62161: 0.2071066,
    93.63465: 0.2580652,
}


def read_municipalities(source: str) -> pd.DataFrame:
    """Read the complete rows of Veracruz in `YEAR` from the path or URL `source`."""
    if source.startswith(("http://", "https://")):
        with urlopen(source, timeout=60) as response:
            content = response.read()
    else:
        content = Path(source).read_bytes()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    table = pd.read_csv(io.StringIO(text), na_values="-", thousands=",", low_memory=False)
    table = table.rename(columns={"PL<5000": "PL5000"})
    if "OVSDSE" not in table:  # its name from 2005 on
        table = table.rename(columns={"OVSDE": "OVSDSE"})
    if missing := [name for name in ["CVE_MUN", "MUN", "IM", *INPUTS] if name not in table]:
        raise ValueError(f"it has no column {', '.join(missing)}")
    table = table[pd.to_numeric(table["CVE_MUN"], errors="coerce") // 1000 == VERACRUZ]
    if "AÑO" in table:
        table = table[table["AÑO"] == YEAR]
    table = table.astype(dict.fromkeys(["IM", *INPUTS], float)).dropna(subset=["IM", *INPUTS])
    if len(table) <= len(INPUTS):
        raise ValueError(f"it has only {len(table)} complete rows for Veracruz in {YEAR}")
    return table


def make_thesis_mixture(**options: object) -> KernelPCA:
    """Create the thesis' kernel PCA, with `options` overriding its parameters."""
    kernels = [{"name": "exponential", "sigma": sigma} for sigma in MIXTURE]
    return KernelPCA(2, kernels=kernels, weights=list(MIXTURE.values()), centre=False).set_params(**options)


def print_eigenvalue_ratios(X: Floats) -> None:
    """Print the fraction of the trace in each method's leading components, on `X` and on noise."""
    noise = zscore(np.random.default_rng(0).standard_normal(X.shape), ddof=1)
    methods = {
        "PCA": KernelPCA(2, kernels="linear"),
        "Thesis' mixture, uncentred": make_thesis_mixture(),
        "Genetic search, uncentred": make_thesis_mixture(weights="genetic", share_components=1, random_state=0),
        "Exact optimum, uncentred": make_thesis_mixture(weights="exact", share_components=1),
        "Thesis' mixture, centred": make_thesis_mixture(centre=True),
    }
    print(f"{'Share of the trace':28}{'1 component':>14}{'2 components':>14}{'1, on noise':>14}")
    for name, model in methods.items():
        ratios = [*model.fit(X).eigenvalue_ratios_.cumsum(), model.fit(noise).eigenvalue_ratios_[0]]
        print(f"{name:28}" + "".join(f"{ratio:14.5%}" for ratio in ratios))


def compute_indices(table: pd.DataFrame, X: Floats) -> pd.DataFrame:
    """Compute each method's scores for `X`, signed to correlate positively with CONAPO's index IM in `table`."""
    uncentred = make_thesis_mixture().fit_transform(X)
    scores = pd.DataFrame(
        {
            "pca": KernelPCA(1, kernels="linear").fit_transform(X)[:, 0],
            "uncentred_first": uncentred[:, 0],
            "uncentred_second": uncentred[:, 1],
            "centred_first": make_thesis_mixture(centre=True).fit_transform(X)[:, 0],
        },
        index=table.index,
    )
    # The uncentred first component is nearly constant, so its sign is arbitrary.
    signs = np.sign(scores.corrwith(table["IM"])).mask(scores.columns == "uncentred_first", 1)
    return table[["CVE_MUN", "MUN", "IM"]].join(scores * signs).sort_values("centred_first", ascending=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", nargs="?", default=URL, help="CONAPO's table, as a path or a URL")
    parser.add_argument("--index", type=Path, help="write every municipality's scores to this CSV file")
    arguments = parser.parse_args()
    try:
        table = read_municipalities(arguments.source)
    except (OSError, ValueError) as error:
        parser.exit(1, f"Cannot use {arguments.source}: {error}. Give the path of a copy of CONAPO's table.\n")
    X = zscore(table[INPUTS].to_numpy(), ddof=1)
    print(f"{len(table)} municipalities\n")
    print_eigenvalue_ratios(X)
    ranked = compute_indices(table, X)
    print("\nCorrelation with CONAPO's index")
    print(ranked.iloc[:, 3:].corrwith(ranked["IM"]).round(2).to_string())
    print("\nMost and least marginalised")
    print(ranked.to_string(index=False, max_rows=10, float_format="{:.4f}".format))
    if arguments.index:
        ranked.to_csv(arguments.index, index=False)


if __name__ == "__main__":
    main()
