#!/usr/bin/env bash
# Train the reference models and keep their cards. Usage: model_cards/rebuild.sh DATA_FOLDER [NAME...]
set -euo pipefail
cards="$(cd "$(dirname "$0")" && pwd)"
data="$(cd "$1" && pwd)/trec"
shift
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

for name in ${@:-bert-agn cnn-agn lstm-agn transformer-agn adasent}; do
  flags=(--model "${name%-agn}")
  if [ "$name" = bert-agn ]; then
    flags=(--model google-bert/bert-base-uncased --recipe accurate --epochs 1)
  fi
  hf-agn train "$data" --output "$scratch/$name" "${flags[@]}"
  cp "$scratch/$name/README.md" "$cards/$name.md"
done
