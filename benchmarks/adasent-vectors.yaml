title: Word vectors for AdaSent
description: RoBERTa's 768 numbers are reduced to 384 by PCA, or else narrowed by a learnt map.
split: validation
metrics: [accuracy]
plots: []
grids:
  - data: [mr, cr]
    model: adasent
    variants:
      MiniLM: {word_vectors: sentence-transformers/all-MiniLM-L6-v2}
      RoBERTa: {word_vectors: FacebookAI/roberta-base}
  - data: cr
    model: adasent
    variants:
      RoBERTa, learning: {word_vectors: FacebookAI/roberta-base, word_vector_learning_rate: 2.0e-4}
      RoBERTa, narrowed: {word_vectors: FacebookAI/roberta-base, embedding_size: 768, narrowed_size: 128}
