"""From rows to model inputs: splits, tokenizers, counting, the V-Net and the map step."""
