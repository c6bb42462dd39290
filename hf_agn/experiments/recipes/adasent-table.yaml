title: "AdaSent's table of accuracies"
description: |
  The published figures come from 10-fold cross-validation, except on trec. The paper quotes its CNN, naive Bayes and NB-SVM rows from other work; they are run here too. Those two baselines have no random part, so one seed is all there is.
recipe: paper
metrics: accuracy
baseline: {model: adasent}

datasets:
  mr: cornell-movie-review-data/rotten_tomatoes
  cr: {source: SetFit/CR, label_column: label_text}
  subj: {source: SetFit/subj, label_column: label_text}
  trec: {source: SetFit/TREC-QC, label_column: label_coarse_text}

grids:
  - &networks
    data: [mr, cr, subj, mpqa, trec]
    model: [adasent, grconv, cbow, rnn, brnn]
    seeds: 3
  - &cnn
    data: [mr, cr, subj, mpqa, trec]
    model: cnn
    variants:
      # The paper recipe's CNN is AGN's, with random vectors. This one trains as AdaSent does.
      pretrained vectors:
        fusion: none
        word_vectors: sentence-transformers/all-MiniLM-L6-v2
        word_vector_learning_rate: 0
        embedding_size: 384
        embedding_dropout: 0.2
        dropout: 0.3
        max_tokens: 128
        optimizer: adagrad
        learning_rate: 0.015
        schedule: constant
        warmup_share: 0.05
        max_grad_norm: 1
        epochs: 8
    seeds: 3
  - &counts {data: [mr, cr, subj, mpqa, trec], model: [naive-bayes, nb-svm]}

full_grids:
  - {<<: *networks, data: [mr, cr, subj, mpqa], seeds: 1, k_fold: 10}
  - {<<: *cnn, data: [mr, cr, subj, mpqa], seeds: 1, k_fold: 10}
  - {<<: *counts, data: [mr, cr, subj, mpqa], k_fold: 10}
  - {<<: *networks, data: trec, seeds: 10}
  - {<<: *cnn, data: trec, seeds: 10}
  - {<<: *counts, data: trec}

published:
  - {where: {model: adasent}, figures: {accuracy: {mr: 83.1, cr: 86.3, subj: 95.5, mpqa: 93.3, trec: 92.4}}}
  - {where: {model: grconv}, figures: {accuracy: {mr: 76.3, cr: 81.3, subj: 89.5, mpqa: 84.5, trec: 88.4}}}
  - {where: {model: cbow}, figures: {accuracy: {mr: 77.2, cr: 79.9, subj: 91.3, mpqa: 86.4, trec: 87.3}}}
  - {where: {model: rnn}, figures: {accuracy: {mr: 77.2, cr: 82.3, subj: 93.7, mpqa: 90.1, trec: 90.2}}}
  - {where: {model: brnn}, figures: {accuracy: {mr: 82.3, cr: 82.6, subj: 94.2, mpqa: 90.3, trec: 91.0}}}
  - {where: {model: cnn}, figures: {accuracy: {mr: 81.5, cr: 85.0, subj: 93.4, mpqa: 89.6, trec: 93.6}}}
  - {where: {model: naive-bayes}, figures: {accuracy: {mr: 79.0, cr: 80.0, subj: 93.6, mpqa: 86.3}}}
  - {where: {model: nb-svm}, figures: {accuracy: {mr: 79.4, cr: 81.8, subj: 93.2, mpqa: 86.3}}}
  - where: {model: RAE}
    figures: {accuracy: {mr: 77.7, mpqa: 86.4}}
    note: &quoted only quoted from other work
  - {where: {model: MV-RecNN}, figures: {accuracy: {mr: 79.0}}, note: *quoted}
  - {where: {model: DCNN}, figures: {accuracy: {trec: 93.0}}, note: *quoted}
  - where: {model: paragraph vectors}
    figures: {accuracy: {mr: 74.8, cr: 78.1, subj: 90.5, mpqa: 74.2, trec: 91.8}}
    note: *quoted
