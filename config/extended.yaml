# The thesis' tables again, under nested validation and against a wider field: does the forest still win?
# Categories are coded as in the thesis. docs/studies.md has the findings.
title: A wider field of classifiers on the thesis' tables
seed: 1
tuning: {splits: 3}

datasets:
  - name: abalone
    uci: 1
    bands: {cuts: [8, 10], labels: [1-8, 9-10, 11+]} # of rings
    coding: ordinal
    orders: {sex: [M, F, I]}
  - name: breast-cancer
    uci: 14
    coding: ordinal
    orders:
      age: [20-29, 30-39, 40-49, 50-59, 60-69, 70-79]
      menopause: [lt40, ge40, premeno]
      tumor-size: [0-4, 5-9, 10-14, 15-19, 20-24, 25-29, 30-34, 35-39, 40-44, 45-49, 50-54]
      inv-nodes: [0-2, 3-5, 6-8, 9-11, 12-14, 15-17, 24-26]
  - name: car
    uci: 19
    coding: ordinal
    orders:
      buying: [low, med, high, vhigh]
      maint: [low, med, high, vhigh]
      doors: [2, 3, 4, 5more]
      persons: [2, 4, more]
      lug_boot: [small, med, big]
      safety: [low, med, high]
  - {name: chess-krvkp, uci: 22, coding: ordinal}
  - {name: heart-cleveland, uci: 45, coding: ordinal}
  - {name: wine, uci: 109}
  - {name: yeast, uci: 110}
  - {name: zoo, uci: 111, coding: ordinal}

classifiers:
  # The thesis' seven
  - lda
  - qda
  - logistic
  - knn
  - mlp
  - svm
  - rf
  # Linear and Gaussian
  - majority
  - slda
  - rqda
  - plsda
  - ridge-logistic
  - lasso-logistic
  - gd-logistic
  - gaussian-nb
  - categorical-nb
  # Neighbours and kernels
  - knn-manhattan
  - knn-minkowski
  - knn-mahalanobis
  - knn-weighted
  - svm-linear
  - svm-polynomial
  - svm-sigmoid
  # Trees and ensembles
  - tree
  - bagging
  - extra-trees
  - adaboost
  - gradient-boosting
  - hard-voting
  - soft-voting
  - stacking
