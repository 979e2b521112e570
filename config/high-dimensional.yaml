# Thousands of genes and under a hundred patients: keep them all, select a few, or compress them?
# Selection and components are fitted inside each training fold. docs/studies.md has the findings.
title: Selection and compression of gene expression
seed: 1
repeats: 3 # one patient is up to 2.6 points of accuracy

datasets:
  - {name: colon, bundled: colon, target: class}
  - {name: golub, bundled: golub, target: class}
  - {name: khan, bundled: khan, target: class}

classifiers:
  # All genes
  - majority
  - slda
  - plsda
  - lasso-logistic
  - knn
  - svm
  - svm-mixture
  - rf
  # Selected genes, all with the same classifier
  - {name: svm-mi, estimator: svm, steps: [{select: mi, k: &genes [2, 5, 10, 20, 50]}]}
  - {name: svm-mifs, estimator: svm, steps: [{select: mifs, k: *genes}]}
  - {name: svm-mrmr, estimator: svm, steps: [{select: mrmr, k: *genes}]}
  - {name: svm-jmi, estimator: svm, steps: [{select: jmi, k: *genes}]}
  - {name: svm-cmim, estimator: svm, steps: [{select: cmim, k: *genes}]}
  - {name: svm-cmi, estimator: svm, steps: [{select: cmi, k: *genes}]}
  - {name: svm-two-stage, estimator: svm, steps: [{select: two-stage, k: *genes}]}
  # Components. golub's tuning splits train on 17 rows, which allow at most 16.
  - {name: svm-pca, estimator: svm, steps: [{step: pca, components: &components [2, 5, 10, 15]}]}
  - {name: svm-kpca, estimator: svm, steps: [{step: kpca, components: *components}]}
  - name: svm-kpca-aligned
    estimator: svm
    steps:
      - step: kpca
        components: *components
        params: {kernels: [gaussian, laplacian, cauchy], widths: [0.5, 1, 2], weights: alignment}
