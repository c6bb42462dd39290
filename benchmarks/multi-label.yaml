title: Several labels to a row
metrics: [micro_f1, macro_f1, accuracy]
plots: []
grids:
  - {data: nlupp_banking, model: auto, seeds: 1}
  - data: nlupp_banking
    model: cnn
    variants:
      every term kept: {weight_averaging: false, keep_rare_terms: true, class_weights: none, word_vectors: sentence-transformers/all-MiniLM-L6-v2}
    seeds: 3
