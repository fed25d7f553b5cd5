views:
  text: {fields: [text]}
base_models:
  words: {view: text, learner: bernoulli_nb}
