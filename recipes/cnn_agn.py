"""CNN+AGN with the stock Trainer, on a CSV file of `text` and `label`. It downloads nothing.

Usage: python cnn_agn.py DATA.csv OUTPUT
"""

import sys

from datasets import Dataset
from transformers import Trainer, TrainingArguments, set_seed

import hf_agn

path, output = sys.argv[1:3]
set_seed(0)

rows = Dataset.from_csv(path, keep_default_na=False).class_encode_column("label")
splits = rows.train_test_split(0.1, stratify_by_column="label", seed=0)
tokenizer = hf_agn.train_tokenizer(splits["train"]["text"])
splits = splits.map(lambda batch: tokenizer(batch["text"]), batched=True)

model = hf_agn.AGNForSequenceClassification.from_backbone(
    "cnn", tokenizer, label_names=rows.features["label"].names, embedding_size=128, dropout=0.5
)
hf_agn.fit_statistics(model, splits["train"])
trainer = Trainer(
    model,
    TrainingArguments(output, learning_rate=2e-3, num_train_epochs=5, save_strategy="no"),
    train_dataset=hf_agn.attach_statistics(model, splits["train"]),
    data_collator=hf_agn.AGNCollator(tokenizer),
)
trainer.train()
hf_agn.calibrate(model, splits["test"])

model.save_pretrained(output)
tokenizer.save_pretrained(output)
