title: What leaving rare terms out costs the default recipe
recipe: default
metrics: [accuracy]
plots: []
baseline: {keep_rare_terms: true}
grids:
  - data: [sst2, banking77]
    vary: {keep_rare_terms: [true, false]}
    seeds: 1
