title: "AGN, Figure 2c: counts from a larger corpus"
description: |
  Yelp's reviews are counted beside SST-2's, and not trained on. With all 560,000 the paper gains about 2 points, and its best epsilon rises from 0.1 to 0.35 for the CNN and from 0.2 to 0.4 for BERT.
recipe: paper
metrics: accuracy
baseline: {extra_counts: null}
plots: [{kind: sweep, x: epsilon}]

datasets:
  sst2: {source: SetFit/sst2, label_column: label_text}
  yelp_polarity: {source: fancyzhx/yelp_polarity, rename_labels: {1: negative, 2: positive}}

grids:
  - data: sst2
    model: cnn
    fusion: agn
    extra_counts: [null, yelp_polarity_small]
    vary: {epsilon: [0.1, 0.3, 0.5]}
    seeds: 3

full_grids:
  - data: sst2
    model: [cnn, google-bert/bert-base-uncased]
    fusion: agn
    extra_counts: [null, yelp_polarity]
    vary: {epsilon: [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5]}
    seeds: 10

published:
  - {where: {model: cnn, epsilon: 0.1, extra_counts: null}, figures: {accuracy: {sst2: 82.24}}}
