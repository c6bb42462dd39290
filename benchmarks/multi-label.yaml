title: Several labels to a row
metrics: [micro_f1, macro_f1, accuracy]
plots: []
grids:
  - {data: nlupp_banking, model: [sentence-transformers/all-MiniLM-L6-v2, cnn], seeds: 3}
