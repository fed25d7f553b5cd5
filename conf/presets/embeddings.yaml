# The default preset, plus two base models on multilingual sentence embeddings.
extends: default

views:
  passages: {fields: [title, description, text], pages: 5, max_characters: 6000}

base_models:
  meaning: {view: passages, terms: embedding, passages: 3, learner: kernel_ridge}
  meaning_linear: {view: passages, terms: embedding, passages: 3, learner: linear_svm}
