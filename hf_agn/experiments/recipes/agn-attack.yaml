title: "AGN, Table 4: shuffling the count table"
description: |
  Before the V-Net and the classifier are trained, a share of the terms deal their counts among themselves. The paper finds that a narrow valve limits the harm.
recipe: paper
metrics: accuracy
baseline: {fusion: self-attention}
plots: [{kind: sweep, x: shuffled_counts}]

datasets:
  sst2: {source: SetFit/sst2, label_column: label_text}
  trec: {source: SetFit/TREC-QC, label_column: label_coarse_text}

grids:
  - &attention {data: [sst2, trec], model: cnn, fusion: self-attention, seeds: 5}
  - &attack
    data: [sst2, trec]
    model: cnn
    fusion: agn
    vary: {epsilon: [0.2, 0.5], shuffled_counts: [0, 0.1, 0.5, 1]}
    seeds: 3

full_grids:
  - {<<: *attention, seeds: 10}
  - {<<: *attack, seeds: 10}

published:
  - {where: {fusion: self-attention}, figures: {accuracy: {sst2: 80.79, trec: 89.84}}}
  - {where: {epsilon: 0.2, shuffled_counts: 0.1}, figures: {accuracy: {sst2: 82.00, trec: 90.88}}}
  - {where: {epsilon: 0.2, shuffled_counts: 0.5}, figures: {accuracy: {sst2: 81.13, trec: 90.43}}}
  - {where: {epsilon: 0.2, shuffled_counts: 1}, figures: {accuracy: {sst2: 80.05, trec: 89.64}}}
  - {where: {epsilon: 0.5, shuffled_counts: 0.1}, figures: {accuracy: {sst2: 79.79, trec: 89.00}}}
  - {where: {epsilon: 0.5, shuffled_counts: 0.5}, figures: {accuracy: {sst2: 79.52, trec: 88.89}}}
  - {where: {epsilon: 0.5, shuffled_counts: 1}, figures: {accuracy: {sst2: 78.25, trec: 87.69}}}
