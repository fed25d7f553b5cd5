# Contains every config section.
views:
  text:
    fields: [title, text]
    query: [shop]
    fitting_pages: {positive: 3, negative: 1}
    nlp: {entities: {pipeline: tagger}}
  logos:
    fields: [logos]
    images: {logos: [{name: visa, hashes: [0123456789abcdef]}]}
base_models:
  words: {view: text, learner: multinomial_nb, grid: {alpha: [0.1, 1]}}
  mixed: {view: text, learner: linear_svm, params: {C: 2}, plus: {view: logos}}
meta: {learner: svm, select: {count: 2}, originals: {view: text, features: 20}}
decision: {recall: 0.9}
search: {enabled: true, meta_learners: vote pooled svm}
