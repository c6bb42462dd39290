title: What leaving rare terms out costs the fast recipe
recipe: fast
settings: {word_vectors: sentence-transformers/all-MiniLM-L6-v2, class_weights: none}
metrics: [accuracy]
plots: []
baseline: {keep_rare_terms: true}
grids:
  - data: [sst2, banking77]
    vary: {keep_rare_terms: [true, false]}
    seeds: 3
