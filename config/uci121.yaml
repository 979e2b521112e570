# Fernández-Delgado, Cernadas, Barro and Amorim (2014): 179 classifiers on 121 tables. See docs/replication.md.
title: Are random forests the best classifiers? After Fernández-Delgado et al. (2014)

suite:
  name: uci121
  # path: data.tar.gz # your copy, an archive or a directory; the default is to download the authors' (195 MB)
  max_rows: 5000 # remove this to run the large tables too, which takes hours
  replication: true # run the authors' tuning beside nested tuning, and check their conclusion

# Each has a counterpart among the published classifiers.
classifiers: [lda, qda, logistic, plsda, knn, tree, mlp, svm, rf]
