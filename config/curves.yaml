# Which way to classify curves: expand them in a basis, measure distances between them, or ask how deep they lie?
# docs/studies.md has the findings.
title: Bases, distances and depths on six sets of curves
seed: 1

datasets:
  - name: tecator
    bundled: tecator
    target: fat
    bands: {cuts: [22], labels: [low, high]}
    curves:
      derivatives: [0, 1, 2] # a basis joins all three; a classifier on the curves picks one by tuning
      bases: &bases
        bspline: [5, 10, 20]
        fourier: [5, 11, 21]
        fpca: [2, 5, 10]
        pls: [2, 4, 8]
  - {name: phoneme, bundled: phoneme, target: class, curves: {bases: *bases}}
  - {name: medflies, bundled: medflies, target: class, curves: {bases: *bases}}
  - {name: growth, bundled: growth, target: class, curves: {bases: *bases}}
  - {name: gunpoint, bundled: gunpoint, target: class, curves: {bases: *bases}}
  - {name: coffee, bundled: coffee, target: class, curves: {bases: *bases}}

classifiers:
  # On the coefficients of each basis
  - lda
  - rqda
  - knn
  - svm
  - rf
  # Distances between curves
  - knn-l1
  - knn-l2
  - knn-supremum
  - knn-hausdorff
  - {name: knn-l2-snv, estimator: knn-l2, steps: [{step: savgol, window: 5}, snv]}
  # Depths
  - depth-fm
  - depth-band
  - depth-projection
  - dd
