title: "AGN, Figure 2a and 2b: the valve's epsilon"
description: |
  Epsilon 0 lets no statistics in, and 0.5 all of them. The paper finds the best accuracy between the two: on SST-2, at 0.1 for the CNN and 0.2 for BERT.
recipe: paper
metrics: accuracy
baseline: {epsilon: 0}
plots: [{kind: sweep, x: epsilon}]

datasets:
  sst2: {source: SetFit/sst2, label_column: label_text}
  trec: {source: SetFit/TREC-QC, label_column: label_coarse_text}

grids:
  - data: [sst2, trec]
    model: cnn
    fusion: agn
    vary: {epsilon: [0, 0.1, 0.2, 0.3, 0.4, 0.5]}
    seeds: 3

full_grids:
  - data: [sst2, trec]
    model: [cnn, google-bert/bert-base-uncased]
    fusion: agn
    vary: {epsilon: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5]}
    seeds: 10

published:
  - {where: {model: cnn, epsilon: 0.1}, figures: {accuracy: {sst2: 82.24}}}
