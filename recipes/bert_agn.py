"""BERT+AGN with the stock Trainer, on a CSV file of `text` and `label`.

Usage: python bert_agn.py DATA.csv OUTPUT [ENCODER]
"""

import sys

from datasets import Dataset
from transformers import AutoTokenizer, Trainer, TrainingArguments, set_seed

import hf_agn

path, output = sys.argv[1:3]
encoder = sys.argv[3] if len(sys.argv) > 3 else "google-bert/bert-base-uncased"
set_seed(0)

tokenizer = AutoTokenizer.from_pretrained(encoder)
rows = Dataset.from_csv(path, keep_default_na=False).class_encode_column("label")
rows = rows.map(lambda batch: tokenizer(batch["text"], truncation=True), batched=True)
train, validation = rows.train_test_split(0.1, stratify_by_column="label", seed=0).values()

model = hf_agn.AGNForSequenceClassification.from_backbone(
    encoder, tokenizer=tokenizer, label_names=rows.features["label"].names
)
hf_agn.fit_statistics(model, train)
train = hf_agn.attach_statistics(model, train)

arguments = TrainingArguments(output, learning_rate=5e-5, warmup_steps=0.1, save_strategy="no")
Trainer(model, arguments, train_dataset=train, data_collator=hf_agn.AGNCollator(tokenizer)).train()
hf_agn.calibrate(model, validation)

model.save_pretrained(output)
tokenizer.save_pretrained(output)
