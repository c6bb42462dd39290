title: Several labels to a row
metrics: [micro_f1, macro_f1, accuracy]
plots: []
settings: {weight_averaging: false, keep_rare_terms: true}
grids:
  - data: nlupp_banking
    model: sentence-transformers/all-MiniLM-L6-v2
    variants:
      no linear path: {linear_path: false, tolerated_rows: 0, head_start: false, head_start_scale: 1, label_name_weight: 0}
    seeds: 3
  - {data: nlupp_banking, model: cnn, seeds: 3}
