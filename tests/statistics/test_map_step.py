import json

import numpy as np
import pytest
import tiny
import torch
from datasets import Dataset, load_from_disk
from sklearn.linear_model import LogisticRegression
from tiny import assert_close

import hf_agn
from hf_agn import AGNCollator, InputError, attach_statistics, fit_statistics
from hf_agn.statistics.counting import fold_of
from hf_agn.training.config.recipe import load_recipe


def model_of_recipe(recipe):
    return tiny.build(**load_recipe(recipe, {"model": "cnn", **tiny.SMALL}).architecture)


def statistics_after_relabelling(recipe, row):
    """A row's statistics as it is, and after it and its copy have changed label."""
    model, tokenizer = model_of_recipe(recipe)
    vnet = {name: value.clone() for name, value in model.term_statistics.vnet.state_dict().items()}
    found = []
    for shift in (0, 1):
        label = tiny.LABELS[(tiny.LABELS.index(tiny.ROWS[row]["label"]) + shift) % 6]
        copy = {"text": tiny.TEXTS[row], "label": label}
        rows = tiny.tokenized(tokenizer, [copy, copy, *tiny.ROWS[:row], *tiny.ROWS[row + 1 :]])
        fit_statistics(model, rows)
        model.term_statistics.vnet.load_state_dict(vnet)
        attached = attach_statistics(model, rows)[0]
        found.append(attached["term_latents"] + attached["term_evidence"])
    return found


@pytest.mark.parametrize("row", [0, 57, 239])
def test_under_default_a_training_row_cannot_see_its_own_label(row):
    before, after = statistics_after_relabelling("default", row)
    assert before == after


def test_under_paper_a_training_row_does_see_its_own_label():
    before, after = statistics_after_relabelling("paper", 0)
    assert before != after


def test_every_row_gets_the_statistics_of_a_table_counted_without_its_fold():
    model, tokenizer = tiny.build(keep_rare_terms=True)
    rows = tiny.tokenized(tokenizer)
    attached = attach_statistics(model, rows)
    folds = np.array([fold_of(np.array(ids), 10) for ids in rows["input_ids"]])
    for fold in range(10):
        others = rows.select(np.flatnonzero(folds != fold))
        model.term_statistics.set_table(hf_agn.count_terms(model.config, others))
        for row in attached.select(np.flatnonzero(folds == fold)):
            latents, evidence = model.term_statistics(torch.tensor([row["input_ids"]]), None)
            assert_close(row["term_latents"], latents.flatten())
            assert_close(row["term_evidence"], evidence.flatten())


@pytest.mark.parametrize("name", ["cnn", "adasent", "roberta"])
@pytest.mark.parametrize("latent_per", ["token", "text"])
def test_attached_statistics_give_the_same_logits_as_the_models_own(name, latent_per, encoder):
    model, tokenizer = tiny.build(name, encoder(name), latent_per=latent_per)
    rows = Dataset.from_dict(dict(tokenizer(tiny.AWKWARD_TEXTS)))
    attached = AGNCollator(tokenizer)(list(attach_statistics(model, rows, out_of_fold=False)))

    logits = model(**attached).logits

    assert_close(logits, model(**AGNCollator(tokenizer)(list(rows))).logits, 1e-4)
    for column in ("term_latents", "term_evidence"):
        assert not torch.allclose(logits, model(**attached | {column: attached[column] * 2}).logits)


def test_rows_padded_on_the_left_or_in_torch_format_get_the_same_statistics():
    model, tokenizer = tiny.build()
    rows = tiny.tokenized(tokenizer)
    padded = tokenizer(tiny.TEXTS, padding=True, padding_side="left")
    padded = Dataset.from_dict({**padded, "label": list(rows["label"])}).with_format("torch")
    batches = [AGNCollator(tokenizer)(list(attach_statistics(model, d))) for d in (rows, padded)]
    assert_close(model(**batches[0]).logits, model(**batches[1]).logits)


def test_the_map_cache_is_not_served_after_the_model_has_changed(tmp_path):
    model, tokenizer = tiny.build()
    tiny.tokenized(tokenizer).save_to_disk(tmp_path)
    rows = load_from_disk(tmp_path)
    first = attach_statistics(model, rows)
    assert attach_statistics(model, rows).cache_files == first.cache_files
    assert attach_statistics(model, rows, out_of_fold=False)[0] != first[0]
    fit_statistics(model, rows, seed=1)
    assert attach_statistics(model, rows)[0] != first[0]


def test_rows_that_were_not_counted_cannot_be_left_out():
    model, tokenizer = tiny.build()
    rows = tiny.tokenized(tokenizer, [{"text": "parcel password invoice", "label": "bug"}])
    with pytest.raises(InputError, match="out_of_fold=False"):
        attach_statistics(model, rows)


def test_a_model_refuses_counts_of_other_labels():
    with pytest.raises(ValueError, match="different labels"):
        tiny.build()[0].term_statistics.set_table(hf_agn.CountTable(tiny.LABELS[::-1]))


def test_attaching_before_fitting_names_the_missing_step():
    model = hf_agn.AGNForSequenceClassification(hf_agn.AGNConfig(vocab_size=9, **tiny.SMALL))
    with pytest.raises(InputError, match="fit_statistics"):
        attach_statistics(model, Dataset.from_dict({"input_ids": [[1]], "label": [0]}))


def test_pruning_does_not_give_a_rows_label_away():
    """Each pair is in just enough texts to be stored, and all of them have one label."""
    texts = [f"a{n // 3} b{n // 3} {'xyz'[n % 3]}" for n in range(120)]
    tokenizer = hf_agn.train_tokenizer(texts)
    rows = Dataset.from_dict({**tokenizer(texts), "label": [n // 3 % 2 for n in range(120)]})
    model = hf_agn.AGNForSequenceClassification.from_backbone(
        "cnn", tokenizer, 2, term_kinds=["pair"], **tiny.SMALL
    )
    hf_agn.fit_statistics(model, rows)
    assert len(model.term_statistics.table.keys) == 2 * 40
    # A new text gets counts only from three others, so a training row gets none from two.
    assert not np.array(attach_statistics(model, rows)["term_evidence"]).any()


def test_fitting_leaves_the_global_random_state_alone():
    model, tokenizer = tiny.build()
    state = torch.get_rng_state()
    fit_statistics(model, tiny.tokenized(tokenizer))
    assert torch.equal(torch.get_rng_state(), state)


def probe_accuracy(train_rows, test_rows, num_labels, **settings):
    """How well a linear model predicts unseen rows' labels from their mean latent."""
    tokenizer = hf_agn.train_tokenizer(text for text, _ in train_rows)
    model = hf_agn.AGNForSequenceClassification.from_backbone(
        "cnn", tokenizer, num_labels, embedding_size=2, **settings
    )
    splits = []
    for rows in (train_rows, test_rows):
        texts, labels = map(list, zip(*rows, strict=True))
        dataset = Dataset.from_dict({**tokenizer(texts), "label": labels})
        if rows is train_rows:
            fit_statistics(model, dataset)
        attached = attach_statistics(model, dataset, None if rows is train_rows else False)
        size = model.config.latent_size
        splits.append(
            ([np.reshape(z, (-1, size)).mean(0) for z in attached["term_latents"]], labels)
        )
    return LogisticRegression(max_iter=500).fit(*splits[0]).score(*splits[1])


@pytest.mark.parametrize("vnet", ["vae", "autoencoder"])
def test_the_latent_predicts_a_label_that_some_words_hint_at(vnet):
    rng = np.random.default_rng(0)
    odds = np.where(np.arange(200) % 8 == np.arange(4)[:, None], 6.0, 1.0)
    rows = [
        (" ".join(f"w{word}" for word in rng.choice(200, 10, p=odds[y] / odds[y].sum())), y)
        for y in rng.integers(4, size=800).tolist()
    ]
    assert probe_accuracy(rows[:600], rows[600:], 4, vnet=vnet) > 0.7  # Chance is 0.25.


@pytest.mark.parametrize(("recipe", "least"), [("default", 0.75), ("paper", 0.68)])
@pytest.mark.long
def test_the_latent_predicts_sentiment_well_above_chance(benchmark_data, recipe, least):
    def read(split):
        rows = map(
            json.loads, (benchmark_data / "sst2" / f"{split}.jsonl").read_text().splitlines()
        )
        return [(row["text"], int(row["label"] == "positive")) for row in rows]

    settings = load_recipe(recipe, {"model": "cnn"}).architecture
    del settings["embedding_size"]
    assert probe_accuracy(read("train"), read("validation"), 2, **settings) > least
