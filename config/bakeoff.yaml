# The time-series bake-off of Middlehurst, Schäfer and Bagnall (2024), with the thesis' classifiers in the field.
# How far are B-splines and FPCA behind the best time-series classifiers? docs/studies.md has the findings.
title: Bases against time-series classifiers on the UCR archive
seed: 1
tuning: {splits: 2}

suite:
  name: ucr
  path: UCR # your copy of the archive, or of some of its datasets; remove this to download it
  curves: {bases: {bspline: [10, 20, 40], fpca: []}} # 2, 5 and 10 components, where the rows allow

classifiers:
  # These two have the names of published methods, so the report compares their scores with the published ones.
  - {name: 1NN-DTW, estimator: knn-dtw, params: {k: 1, window: 1.0}}
  - {name: MiniROCKET, estimator: minirocket}
  # The thesis' classifiers. Its qda is left out, since most of these training sets are too small for it.
  - lda
  - logistic
  - knn
  - mlp
  - svm
  - rf
