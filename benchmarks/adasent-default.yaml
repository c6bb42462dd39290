title: AdaSent with no other flag
plots: []
published:
  - where: {model: adasent}
    figures: {accuracy: {trec: 92.4, mr: 83.1, cr: 86.3}}
grids:
  - {data: [trec, cr, mr], model: adasent, seeds: [3]}
