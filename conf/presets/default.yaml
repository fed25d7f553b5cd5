# Linear SVMs on a site's text, headings, markup and URLs, combined by the `pooled` meta-learner.
views:
  text: {fields: [title, description, text], pages: 50, max_characters: 50000}
  opening: {fields: [title, description, text], max_characters: 1000}
  head: {fields: [title, description, headings], pages: 20, max_characters: 3000}
  markup: {fields: [markup], pages: 3}
  url: {fields: [url], pages: 20}
  # No base model below reads these two views. They are available to configs that extend this preset.
  links: {fields: [link_labels, image_alts], pages: 5}
  addresses: {fields: [link_urls, image_urls], pages: 5}

base_models:
  words: {view: text, learner: linear_svm, weighting: nb_tfidf, features: 30000}
  prefixes: {view: text, learner: linear_svm, terms: prefixes, ngrams: [1, 2]}
  opening: {view: opening, learner: linear_svm, terms: prefixes, features: 20000}
  head: {view: head, learner: linear_svm, features: 20000}
  head_characters: {view: head, learner: linear_svm, terms: characters, ngrams: [3, 5], features: 30000}
  markup: {view: markup, learner: linear_svm, features: 20000}
  url: {view: url, learner: linear_svm, features: 20000}
  url_characters: {view: url, learner: linear_svm, terms: characters, ngrams: [3, 5], features: 20000}
