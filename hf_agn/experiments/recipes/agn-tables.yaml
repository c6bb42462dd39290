title: "AGN, Tables 1 and 3: each network plain, with self-attention and with AGN"
description: |
  The sets that end in _small are samples, whose scores cannot be compared with those published for the full corpora. The paper's two Yelp columns appear to be swapped, and are put right here.
recipe: paper
baseline: {fusion: none}

datasets:
  sst2: {source: SetFit/sst2, label_column: label_text}
  sst1: {source: SetFit/sst5, label_column: label_text}
  trec: {source: SetFit/TREC-QC, label_column: label_coarse_text}
  subj: {source: SetFit/subj, label_column: label_text}
  ag_news: fancyzhx/ag_news
  yelp_polarity: {source: fancyzhx/yelp_polarity, rename_labels: {1: negative, 2: positive}}
  yelp_full: Yelp/yelp_review_full
  ag_news_small: {sample_of: ag_news}
  yelp_polarity_small: {sample_of: yelp_polarity}
  yelp_full_small: {sample_of: yelp_full}

grids:
  - data: [sst2, sst1, trec]
    model: &small [cnn, lstm, transformer]
    fusion: &fusions [none, self-attention, agn]
    seeds: 5
  - {data: subj, model: *small, fusion: *fusions, k_fold: 10}
  - {data: ag_news_small, model: cnn, fusion: *fusions, seeds: 2}
  # The rest get fewer epochs than the recipe would give, since one takes a CPU core long.
  - data: [yelp_polarity_small, yelp_full_small]
    model: cnn
    fusion: *fusions
    settings: {epochs: 4}
    seeds: 2
  - {data: trec, model: &bert google-bert/bert-base-uncased, fusion: *fusions, settings: {epochs: 2}}
  - {data: sst2, model: *bert, fusion: [none, agn], settings: {epochs: 1}}

full_grids:
  - data: [sst2, sst1, trec, ag_news, yelp_polarity, yelp_full]
    model: &all [cnn, lstm, transformer, *bert]
    fusion: *fusions
    seeds: 10
  - {data: subj, model: *all, fusion: *fusions, k_fold: 10}

published:
  - where: {model: cnn, fusion: none}
    figures:
      accuracy: {subj: 92.61, sst1: 43.88, sst2: 80.13, trec: 90.00, ag_news: 92.10, yelp_polarity: 94.53, yelp_full: 66.98}
      macro_f1: {subj: 92.60, sst1: 41.79, sst2: 80.13, trec: 88.59, ag_news: 92.10, yelp_polarity: 92.96, yelp_full: 58.22}
  - where: {model: cnn, fusion: self-attention}
    figures:
      accuracy: {subj: 92.81, sst1: 44.08, sst2: 80.79, trec: 89.84, ag_news: 92.09, yelp_polarity: 94.84, yelp_full: 66.97}
      macro_f1: {subj: 92.80, sst1: 41.50, sst2: 80.78, trec: 89.19, ag_news: 92.06, yelp_polarity: 93.00, yelp_full: 58.63}
  - where: {model: cnn, fusion: agn}
    figures:
      accuracy: {subj: 93.75, sst1: 45.91, sst2: 82.24, trec: 92.11, ag_news: 92.76, yelp_polarity: 95.15, yelp_full: 67.93}
      macro_f1: {subj: 93.75, sst1: 42.66, sst2: 82.26, trec: 90.75, ag_news: 92.77, yelp_polarity: 93.76, yelp_full: 59.39}
  - where: {model: lstm, fusion: none}
    figures:
      accuracy: {subj: 92.50, sst1: 44.22, sst2: 81.18, trec: 88.04, ag_news: 92.14, yelp_polarity: 94.80, yelp_full: 66.91}
      macro_f1: {subj: 92.50, sst1: 42.51, sst2: 81.17, trec: 86.21, ag_news: 92.13, yelp_polarity: 93.59, yelp_full: 57.71}
  - where: {model: lstm, fusion: self-attention}
    figures:
      accuracy: {subj: 92.57, sst1: 44.38, sst2: 81.13, trec: 88.09, ag_news: 92.24, yelp_polarity: 94.86, yelp_full: 66.96}
      macro_f1: {subj: 92.56, sst1: 42.62, sst2: 81.12, trec: 87.03, ag_news: 92.20, yelp_polarity: 93.42, yelp_full: 57.81}
  - where: {model: lstm, fusion: agn}
    figures:
      accuracy: {subj: 93.39, sst1: 45.91, sst2: 82.14, trec: 89.91, ag_news: 92.51, yelp_polarity: 95.05, yelp_full: 67.19}
      macro_f1: {subj: 93.21, sst1: 44.42, sst2: 82.09, trec: 88.07, ag_news: 92.51, yelp_polarity: 93.68, yelp_full: 58.50}
  - where: {model: transformer, fusion: none}
    figures:
      accuracy: {subj: 87.57, sst1: 35.62, sst2: 67.80, trec: 86.70, ag_news: 89.10, yelp_polarity: 91.89, yelp_full: 63.08}
      macro_f1: {subj: 87.55, sst1: 31.88, sst2: 67.61, trec: 85.22, ag_news: 89.00, yelp_polarity: 89.42, yelp_full: 53.11}
  - where: {model: transformer, fusion: self-attention}
    figures:
      accuracy: {subj: 87.70, sst1: 36.01, sst2: 68.10, trec: 85.16, ag_news: 89.44, yelp_polarity: 92.10, yelp_full: 63.12}
      macro_f1: {subj: 87.69, sst1: 31.99, sst2: 67.69, trec: 85.25, ag_news: 89.51, yelp_polarity: 89.65, yelp_full: 53.09}
  - where: {model: transformer, fusion: agn}
    figures:
      accuracy: {subj: 88.39, sst1: 36.78, sst2: 70.32, trec: 87.58, ag_news: 90.00, yelp_polarity: 92.34, yelp_full: 63.90}
      macro_f1: {subj: 88.34, sst1: 32.55, sst2: 69.71, trec: 86.10, ag_news: 89.97, yelp_polarity: 89.89, yelp_full: 53.97}
  - where: {model: *bert, fusion: none}
    figures:
      accuracy: {subj: 96.98, sst1: 53.70, sst2: 90.41, trec: 95.57, ag_news: 93.29, yelp_polarity: 94.53, yelp_full: 68.17}
      macro_f1: {subj: 96.98, sst1: 53.49, sst2: 90.41, trec: 95.13, ag_news: 93.30, yelp_polarity: 93.04, yelp_full: 61.59}
  - where: {model: *bert, fusion: self-attention}
    figures:
      accuracy: {subj: 97.03, sst1: 53.78, sst2: 91.07, trec: 96.48, ag_news: 93.30, yelp_polarity: 95.73, yelp_full: 68.46}
      macro_f1: {subj: 97.03, sst1: 52.97, sst2: 91.07, trec: 95.93, ag_news: 93.32, yelp_polarity: 94.77, yelp_full: 62.24}
  - where: {model: *bert, fusion: agn}
    figures:
      accuracy: {subj: 97.89, sst1: 55.72, sst2: 93.27, trec: 97.65, ag_news: 93.82, yelp_polarity: 96.79, yelp_full: 70.74}
      macro_f1: {subj: 97.87, sst1: 54.95, sst2: 93.27, trec: 97.91, ag_news: 93.79, yelp_polarity: 95.85, yelp_full: 63.01}
