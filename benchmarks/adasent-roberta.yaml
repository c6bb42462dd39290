title: AdaSent on RoBERTa's word vectors
description: cr has few test rows, so it is cross-validated, as in the paper.
settings: {word_vectors: FacebookAI/roberta-base}
metrics: [accuracy]
plots: []
published:
  - where: {model: adasent}
    figures: {accuracy: {mr: 83.1, cr: 86.3, subj: 95.5}}
grids:
  - {data: [mr, subj], model: adasent}
  - {data: cr, model: adasent, k_fold: 10}
