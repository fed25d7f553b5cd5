# Bruni and Bianchi's e-commerce detection: six text representations ("records"), each with four classifiers.
# The paper does not give its query words, grids or cluster count, so those values are sitestack's own.
views:
  lemmas:
    <<: &pages
      fields: [title, description, text, signals, logos]
      pages: 50
      max_characters: 50000
      dictionary: true
      matching_only: true
      query: >
        shop* webshop* eshop* ecommerce checkout paypal € $ £ zł
        price* cart* basket* pay* buy* order* purchas* shipping deliver* booking*
        prezz* carrell* pagament* acquist* compra* ordin* spedizion* prenot* negozi*
        prix tarif* panier* paiement* payer achat* achete* commande* livraison* boutique* réserv*
        preis* warenkorb* zahlung* bezahl* kauf* bestell* versand* liefer* buchung*
        precio* carrito* cesta* pago* pagar pedido* envío* tienda* reserv*
        cena ceny cennik* koszyk* płatno* kup* zamów* dostaw* sklep*
        prijs prijzen winkel* betal* kopen bestel* verzend* bezorg*
    lemmas: true
    drop_stop_words: true
  words: {<<: *pages, drop_stop_words: true}
  running_text: *pages

# Each record and each classifier is defined once as a YAML anchor (&name) and reused by alias (*name).
base_models:
  lemmas_svm:
    <<:
      - &lemmas {view: lemmas, features: 1000}
      - &svm {learner: svm, resample: 0.4, grid: {C: [0.3, 1, 3]}}
  lemmas_forest:
    <<:
      - *lemmas
      - &forest
        learner: random_forest
        resample: 0.4
        params: {class_weight: balanced}
        grid: {min_samples_leaf: [1, 3]}
  lemmas_slad:
    <<:
      - *lemmas
      - &slad {learner: slad, resample: 0.4, grid: {max_error: [0.05, 0.2]}}
  lemmas_logistic:
    <<:
      - *lemmas
      - &logistic {learner: logistic, resample: 0.4, params: {class_weight: balanced}, grid: {C: [1, 10, 100]}}

  words_svm: {<<: [&words {view: words, features: 1000}, *svm]}
  words_forest: {<<: [*words, *forest]}
  words_slad: {<<: [*words, *slad]}
  words_logistic: {<<: [*words, *logistic]}

  ngrams_svm: {<<: [&ngrams {view: running_text, terms: phrases, ngrams: [2, 5], features: 1000}, *svm]}
  ngrams_forest: {<<: [*ngrams, *forest]}
  ngrams_slad: {<<: [*ngrams, *slad]}
  ngrams_logistic: {<<: [*ngrams, *logistic]}

  clusters_svm: {<<: [&clusters {<<: *ngrams, clusters: 100}, *svm]}
  clusters_forest: {<<: [*clusters, *forest]}
  clusters_slad: {<<: [*clusters, *slad]}
  clusters_logistic: {<<: [*clusters, *logistic]}

  lemmas_ngrams_svm: {<<: [*lemmas, *svm], plus: *ngrams}
  lemmas_ngrams_forest: {<<: [*lemmas, *forest], plus: *ngrams}
  lemmas_ngrams_slad: {<<: [*lemmas, *slad], plus: {<<: *ngrams, weighting: counts}}
  lemmas_ngrams_logistic: {<<: [*lemmas, *logistic], plus: *ngrams}

  words_ngrams_svm: {<<: [*words, *svm], plus: *ngrams}
  words_ngrams_forest: {<<: [*words, *forest], plus: *ngrams}
  words_ngrams_slad: {<<: [*words, *slad], plus: {<<: *ngrams, weighting: counts}}
  words_ngrams_logistic: {<<: [*words, *logistic], plus: *ngrams}

compare: {meta_learners: [vote, pooled], pairs: false}
