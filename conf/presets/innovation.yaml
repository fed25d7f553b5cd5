# Mirończuk and Protasiewicz, "Recognising innovative companies by using a diversified stacked
# generalisation method for website classification". The paper gives no query, page count or Fisher
# formula, so those choices are sitestack's own.
folds: 10

views:
  description: {fields: [title, description, text, logos], max_characters: 5000}
  links: {fields: [link_labels, logos]}
  big_document:
    fields: [title, description, text]
    pages: 5
    query:
      # Stems shared by several languages, as in innovative, innovazione, innovación, innovatie.
      - innova*
      - technolog*
      - patent*
      - prototyp*
      - laborat*
      # English
      - research*
      - develop*
      - invent*
      - award*
      - scien*
      # Polish
      - innowac*
      - bada*
      - rozw*
      - wynalaz*
      - nagrod*
      - nauk*
      # Italian and Spanish
      - tecnolog*
      - prototip*
      - premi
      - premio*
      - ricerc*
      - svilupp*
      - brevet*
      - invenzion*
      - investigaci*
      - desarroll*
      - invenci*
      - cient*
      # German
      - forschung*
      - entwickl*
      - erfind*
      - auszeichnung*
      - wissenschaft*
      # French
      - innover
      - recherche*
      - développ*
      - lauréat*
      # Dutch
      - onderzoek*
      - ontwikkel*
      - uitvind*
      - octrooi*
      - wetenschap*

base_models:
  description:
    {view: description, learner: bernoulli_nb, weighting: binary, ngrams: [1, 2], selector: chi_square, features: 10100}
  links:
    {view: links, learner: bernoulli_nb, weighting: binary, ngrams: [1, 2], selector: fisher_exact, features: 10100}
  big_document:
    {view: big_document, learner: multinomial_nb, weighting: tfidf, ngrams: [1, 2], selector: fisher_score, features: 10100}

meta: {learner: svm}

compare:
  meta_learners: [vote, knn1, knn3, knn9, gaussian_nb, svm, tree, logistic, pooled]
