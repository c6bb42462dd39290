title: AdaSent on the sets of its paper
description: The default recipe without the linear path, so that the study is of the gate and the direct path.
settings:
  linear_path: false
  tolerated_rows: 0
  weight_averaging: false
  keep_rare_terms: true
  class_weights: none
  word_vectors: sentence-transformers/all-MiniLM-L6-v2
baseline: {fusion: none}
plots: []
published:
  - where: {fusion: none}
    figures: {accuracy: {trec: 92.4, mr: 83.1, cr: 86.3, subj: 95.5, mpqa: 93.3}}
grids:
  - {data: [trec, mr, cr, subj, mpqa], model: adasent, fusion: [none, agn], seeds: 3}
