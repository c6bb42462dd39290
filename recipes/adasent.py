"""AdaSent+AGN with the stock Trainer, on a CSV file of `text` and `label`.

Usage: python adasent.py DATA.csv OUTPUT [ENCODER_FOR_WORD_VECTORS]
"""

import sys

from datasets import Dataset
from transformers import AutoTokenizer, Trainer, TrainingArguments, set_seed

import hf_agn

path, output = sys.argv[1:3]
vectors = sys.argv[3] if len(sys.argv) > 3 else "sentence-transformers/all-MiniLM-L6-v2"
set_seed(0)

tokenizer = AutoTokenizer.from_pretrained(vectors)
rows = Dataset.from_csv(path, keep_default_na=False).class_encode_column("label")
rows = rows.map(lambda batch: tokenizer(batch["text"], truncation=True), batched=True)
model = hf_agn.AdaSentForSequenceClassification.from_backbone(
    vectors, tokenizer, label_names=rows.features["label"].names
)
model.get_input_embeddings().requires_grad_(False)  # Pretrained vectors do better left alone.

train, validation = rows.train_test_split(0.1, stratify_by_column="label", seed=0).values()
hf_agn.fit_statistics(model, train)
Trainer(
    model,
    TrainingArguments(output, learning_rate=1e-3, num_train_epochs=5, save_strategy="no"),
    train_dataset=hf_agn.attach_statistics(model, train),
    data_collator=hf_agn.AGNCollator(tokenizer),
).train()
hf_agn.calibrate(model, validation)

model.save_pretrained(output)
tokenizer.save_pretrained(output)
