title: What leaving rare terms out costs the fast recipe
recipe: fast
metrics: [accuracy]
plots: []
baseline: {keep_rare_terms: true}
grids:
  - data: [sst2, banking77]
    vary: {keep_rare_terms: [true, false]}
    seeds: 3
