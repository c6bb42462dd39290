title: "AdaSent's representations, beside cBoW's"
description: |
  Each point is a test text, placed by the first two principal components of its vector: for AdaSent the level summaries weighted by belief, and for cBoW the mean of its words.
recipe: paper
metrics: accuracy
plots: [{kind: representations}]

datasets:
  subj: {source: SetFit/subj, label_column: label_text}

grids:
  - &both {data: subj, model: [adasent, cbow]}

full_grids:
  - {<<: *both, k_fold: 10}
