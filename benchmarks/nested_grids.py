"""The default comparison as a scikit-learn script, with like grids and splits, on `data.csv` and two cores."""

import warnings

import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, StratifiedShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

warnings.simplefilter("ignore")
table = pd.read_csv("data.csv")
X, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1].to_numpy()
row_count, p = X.shape
GRIDS = [
    (LogisticRegression(max_iter=1000), {"C": [100, 10, 1, 0.1, 0.01]}),
    (LinearDiscriminantAnalysis(solver="lsqr"), {"shrinkage": [0.001, 0.01, 0.1, 0.3, 0.6, 0.9]}),
    (KNeighborsClassifier(), {"n_neighbors": [k for k in (1, 3, 5, 7, 11, 15, 21, 31) if k <= 0.15 * row_count]}),
    (SVC(), {"gamma": [scale / p for scale in (1 / 64, 1 / 16, 1 / 4, 1, 4)], "C": [64, 16, 4, 1, 0.25]}),
    (MLPClassifier(max_iter=100), {"hidden_layer_sizes": [8, 16, 32]}),
    (RandomForestClassifier(500), {"max_features": sorted({max(1, int(scale * p**0.5)) for scale in (0.5, 1, 2)})}),
    (HistGradientBoostingClassifier(), {"max_depth": [2, 5], "max_iter": [25, 50, 100]}),
]
for classifier, grid in GRIDS:
    search = GridSearchCV(
        Pipeline([("scale", StandardScaler()), ("classify", classifier)]),
        {f"classify__{name}": values for name, values in grid.items()},
        cv=StratifiedShuffleSplit(5, test_size=0.5, random_state=0),
    )
    scores = cross_val_score(search, X, y, cv=StratifiedKFold(10, shuffle=True, random_state=0), n_jobs=2)
    print(type(classifier).__name__, scores.mean())
