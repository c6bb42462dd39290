title: "AGN, Section 5.5: what the statistics cost"
description: |
  The paper reports 3,250 added parameters, 0.13 s more for an epoch on an RTX 2080 Ti, and counting in linear time. Parameters here are the trained ones, without the frozen V-Net. Counting is timed on copies of the tokenized training rows.
recipe: paper
timed: true
split: validation
metrics: [parameters, seconds_per_epoch, counting_seconds]
baseline: {fusion: none}
plots: [{metric: seconds_per_epoch}]
settings: {epochs: 2}

datasets:
  sst2: {source: SetFit/sst2, label_column: label_text}

grids:
  - &training {data: sst2, model: cnn, fusion: [none, self-attention, agn], seeds: 3}
  - &counting {data: sst2, model: cnn, fusion: agn, count_copies: [1, 10, 100]}

full_grids:
  - {<<: *training, seeds: 10}
  - {<<: *counting, seeds: 10}
