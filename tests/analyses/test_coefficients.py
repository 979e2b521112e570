"""The analysis `coefficients`, against models that are fitted on unscaled features."""

import numpy as np
import pandas as pd
import pytest
from analyses.test_analyses import QUICK, run_analysis
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from study_helpers import plan_classifier
from synthetic import make_blobs, make_waves


def compute_coefficients(frame, classifier, **keys):
    """Return the table, and the training rows of each fold."""
    splits = plan_classifier(frame, classifier, QUICK, **keys)[2]
    rows = run_analysis("coefficients", frame, classifier, **keys)
    return pd.DataFrame(rows), [split.train for split in splits.outer]


@pytest.mark.parametrize(("classes", "keys"), [(2, {"positive": "b"}), (2, {"positive": "a"}), (3, {})])
def test_odds_ratios_equal_those_of_treatment_coding_in_original_units(classes, keys):
    frame = make_blobs(300, 2, classes, separation=0.5)
    frame = frame.assign(fa=1000 + 50 * frame["fa"], colour=np.random.default_rng(0).choice([*"xyz"], 300))
    table, trains = compute_coefficients(frame, "logistic", target="kind", **keys)
    X = pd.get_dummies(frame.drop(columns="kind"), prefix_sep=" = ", drop_first=True, dtype=float)
    model = LogisticRegression(solver="newton-cg", tol=1e-10)
    model.set_params(**{"alpha": 0} if hasattr(model, "alpha") else {"C": np.inf})  # scikit-learn 1.9 has only C
    fits = np.array([model.fit(X.iloc[rows] - X.mean(), frame["kind"][rows]).coef_ for rows in trains])
    fits = fits[:, 1:] - fits[:, :1] if classes > 2 else -fits if keys["positive"] == "a" else fits
    assert list(table["feature"]) == list(X) * (classes - 1)
    assert set(table["reference"]) == {"b" if keys.get("positive") == "a" else "a"}
    np.testing.assert_allclose(table["coefficient"], fits.mean(axis=0).ravel(), atol=1e-3)
    np.testing.assert_allclose(table["deviation"], fits.std(axis=0, ddof=1).ravel(), atol=1e-3)
    np.testing.assert_allclose(table["odds_ratio"], np.exp(fits.mean(axis=0)).ravel(), rtol=1e-3)


@pytest.mark.parametrize("name", ["lasso-logistic", "ridge-logistic"])
def test_a_weak_penalty_gives_the_unpenalised_odds_ratios(name):
    frame = make_blobs(200, 2, separation=0.5)
    expected = compute_coefficients(frame, "logistic")[0]["odds_ratio"]
    table, _ = compute_coefficients(frame, {"name": name, "params": {"C": 1000}})
    np.testing.assert_allclose(table["odds_ratio"], expected, rtol=0.01)


def test_coefficients_pass_through_a_basis():
    frame = make_waves(80)
    table, trains = compute_coefficients(frame, "lda", curves={"bases": {"fourier": [3]}})
    grid = frame.columns[:-1].astype(float).to_numpy()
    angles = 2 * np.pi * grid / (np.ptp(grid) * len(grid) / (len(grid) - 1))
    projection = np.linalg.pinv([np.ones(len(grid)), np.cos(angles), np.sin(angles)])
    X, y = frame.iloc[:, :-1].to_numpy() @ projection, frame["kind"]
    # scikit-learn's lsqr solver divides the covariance by n, and foldrank by n - 2.
    fits = [LinearDiscriminantAnalysis("lsqr").fit(X[rows], y[rows]).coef_[0] * (1 - 2 / len(rows)) for rows in trains]
    np.testing.assert_allclose(table["coefficient"], projection @ np.mean(fits, axis=0), atol=1e-8)
    np.testing.assert_allclose(table["position"], grid)


def test_pls_coefficients_and_vip_refer_to_the_corrected_curves():
    frame = make_waves(60)
    classifier = {"name": "plsda", "params": {"components": 3}, "steps": ["snv"]}
    table, trains = compute_coefficients(frame, classifier, curves={"bases": {"raw": []}})
    X, y = frame.iloc[:, :-1].to_numpy(), np.where(frame["kind"] == "b", 1, -1)
    X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, ddof=1, keepdims=True)
    models, vips = [PLSRegression(3).fit(X[rows], y[rows]) for rows in trains], []
    for model in models:
        explained = (model.x_scores_**2).sum(axis=0) * model.y_loadings_[0] ** 2
        vips.append(np.sqrt(X.shape[1] * model.x_weights_**2 @ explained / explained.sum()))
    np.testing.assert_allclose(table["coefficient"], np.mean([model.coef_[0] for model in models], axis=0), atol=1e-8)
    np.testing.assert_allclose(table["vip"], np.mean(vips, axis=0))
    assert table["odds_ratio"].isna().all()


def test_unselected_features_have_no_coefficient():
    frame = make_blobs(100, 3, separation=0).assign(fb=make_blobs(100, 1, separation=2, seed=1)["fa"])
    frame.loc[::7, "fa"] = np.nan
    table, _ = compute_coefficients(frame, {"name": "slda", "steps": [{"select": "mi", "k": 1}]})
    assert (table["coefficient"].abs() > 1e-9).tolist() == [False, True, False]


@pytest.mark.parametrize(
    "classifier",
    [
        "qda",
        {"name": "rqda", "params": {"pooling": 0.5}},
        {"name": "lda", "steps": ["sklearn.preprocessing.Normalizer"]},
    ],
)
def test_non_linear_pipelines_have_no_coefficients(classifier):
    assert run_analysis("coefficients", make_blobs(), classifier) == []
