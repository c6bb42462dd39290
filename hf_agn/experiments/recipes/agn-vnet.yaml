title: "AGN, Table 5: a variational or a plain autoencoder as the V-Net"
recipe: paper
baseline: {vnet: autoencoder}

datasets:
  sst2: {source: SetFit/sst2, label_column: label_text}
  trec: {source: SetFit/TREC-QC, label_column: label_coarse_text}
  yelp_polarity: {source: fancyzhx/yelp_polarity, rename_labels: {1: negative, 2: positive}}
  yelp_full: Yelp/yelp_review_full

grids:
  - &both {data: [sst2, trec], model: cnn, fusion: agn, vary: {vnet: [autoencoder, vae]}, seeds: 5}

full_grids:
  - {<<: *both, data: [sst2, trec, yelp_polarity, yelp_full], seeds: 10}

published:
  - where: {vnet: vae}
    figures:
      accuracy: {sst2: 82.24, trec: 92.11, yelp_polarity: 95.15, yelp_full: 67.93}
      macro_f1: {sst2: 82.26, trec: 90.75, yelp_polarity: 93.76, yelp_full: 59.39}
  - where: {vnet: autoencoder}
    figures:
      accuracy: {sst2: 81.98, trec: 92.02, yelp_polarity: 94.89, yelp_full: 67.11}
      macro_f1: {sst2: 82.20, trec: 90.64, yelp_polarity: 93.36, yelp_full: 59.01}
