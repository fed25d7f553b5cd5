# Azam and others, "Improvement in Classification Algorithms through Model Stacking with the Consideration
# of their Correlation". The paper runs R's learners on one word matrix and does not give their settings,
# so the settings below are sitestack's own. Base models are named as in the paper.
views:
  text: {fields: [title, description, text], pages: 50, max_characters: 50000}

base_models:
  svm: {view: text, features: 1000, learner: svm}
  nb: {view: text, features: 1000, learner: bernoulli_nb}
  knn: {view: text, features: 1000, learner: knn, params: {metric: cosine, weights: distance}, grid: {n_neighbors: [5, 15, 45]}}
  glm: {view: text, features: 1000, learner: logistic, grid: {C: [1, 10]}}
  lda: {view: text, features: 1000, learner: lda}
  gbm: {view: text, features: 1000, learner: gradient_boosting, params: {n_estimators: 300}}
  rpart: {view: text, features: 1000, learner: tree, params: {min_samples_leaf: 5}}
  rda: {view: text, features: 1000, learner: rda}
  nnet: {view: text, features: 1000, learner: neural_network}
  ctree: {view: text, features: 1000, learner: ctree}

meta:
  learner: neural_network
  select: {count: 3, max_correlation: 0.7}
  max_sites: 2000
  calibration_folds: 2

compare:
  meta_learners: [svm, gaussian_nb, knn, logistic, lda, gradient_boosting, tree, rda, neural_network, ctree]
