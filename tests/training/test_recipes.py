import pytest
import tiny

from hf_agn import InputError
from hf_agn.task import Task
from hf_agn.training.config.recipe import built_in_recipes, load_recipe
from hf_agn.training.config.unused_settings import warn_of_unused_settings
from hf_agn.training.loop.epochs import planned_epochs


@pytest.mark.parametrize("recipe", built_in_recipes())
@pytest.mark.parametrize("model", [*tiny.SMALL_MODELS, "some/encoder"])
def test_a_saved_recipe_resolves_to_the_same_settings(recipe, model, tmp_path):
    resolved = load_recipe(recipe, {"model": model})
    resolved.save(tmp_path)
    assert resolved.optimization.learning_rate <= 1e-4 or model in tiny.SMALL_MODELS
    assert load_recipe(tmp_path / "recipe.yaml", {}) == resolved


def test_paper_has_the_published_settings():
    cnn, bert = load_recipe("paper", {"model": "cnn"}), load_recipe("paper", {})
    assert (cnn.loop.batch_size, bert.loop.batch_size) == (64, 16)
    assert (cnn.architecture["epsilon"], bert.architecture["epsilon"]) == (0.1, 0.2)
    assert (cnn.backbone.word_vectors, cnn.backbone.kim_cleaning) == ("random", True)
    assert bert.backbone.model == "google-bert/bert-base-uncased"
    published = {"dropout": 0.5, "kernel_sizes": [3, 4, 5], "hidden_size": 300, "valve_ramp": 0}
    published |= {"latent_per": "text", "folds": 0, "direct_path": False, "term_kinds": ["token"]}
    assert cnn.architecture.items() >= published.items()


def test_later_layers_win_and_sections_win_within_a_layer(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text(
        "extends: paper\nbatch_size: 5\nlearning_rate: 1e-4\ndropout: 0.2\nepsilon: 0.4\n"
        "per_model:\n  encoder: {dropout: 0.3}\n"
    )
    recipe = load_recipe(path, {"epsilon": 0.05})
    assert (recipe.loop.batch_size, recipe.optimization.learning_rate) == (5, 1e-4)
    assert (recipe.architecture["dropout"], recipe.architecture["epsilon"]) == (0.3, 0.05)
    assert recipe.architecture["latent_per"] == "text"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("epsilom: 0.1", "Did you mean epsilon"),
        ("per_model:\n  lstm: {colour: red}", 'under lstm: "colour" is not a setting'),
        ("per_model:\n  gru: {}", "only the sections"),
        ("epochs: many", "epochs is 'many'"),
        ("epochs: 0", "from 1 up"),
        ("epochs: true", "Give a number"),
        ("learning_rate: .nan", "finite"),
        ("trained_layers: some", "trained_layers is 'some'"),
        ("trained_layers: -1", "trained_layers is -1"),
        ("epsilon: 0.9", "from 0 to 0.5"),
        ("extends: best", "Choose from: accurate, default, fast, paper, student"),
        ("format_version: 99", "Upgrade"),
        ("- epochs", "should hold settings"),
        ("a: b\n c: d", "line 2"),
        ("model: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_wrong_recipe_is_explained(tmp_path, content, message):
    (tmp_path / "mine.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "mine.yaml", {})


@pytest.mark.parametrize(
    ("typed", "hint"),
    [("weigth_decay", " Did you mean weight_decay?"), ("xyzzy", "")],
)
def test_a_mistyped_setting_gets_only_its_nearest_names_and_the_page_of_all(typed, hint):
    with pytest.raises(InputError) as raised:
        load_recipe("default", {typed: 1})
    page = "docs/reference/settings.md"
    assert str(raised.value).endswith(f"not a setting.{hint} The settings are listed in {page}.")
    assert (tiny.ROOT / page).is_file()


@pytest.mark.parametrize(
    ("settings", "unused"),
    [
        ({"word_vectors": "random", "epsilon": 0.1}, ["word_vectors"]),
        ({"model": "lstm", "kernel_sizes": [2], "hidden_size": 8}, ["kernel_sizes"]),
        (
            {"fusion": "none", "epsilon": 0.1, "attention_scaled": False},
            ["attention_scaled", "epsilon"],
        ),
        (
            {"model": "cnn", "vocabulary_size": 9, "label_name_weight": 1},
            ["label_name_weight", "vocabulary_size"],
        ),
        ({"model": "cnn", "word_vectors": "random", "vocabulary_size": 9}, []),
        ({"augmented_rows": 5}, ["augmented_rows"]),
    ],
)
def test_a_setting_that_does_nothing_for_the_model_is_named(caplog, tmp_path, settings, unused):
    recipe = load_recipe("default", settings)
    warn_of_unused_settings(recipe)
    recipe.save(tmp_path)  # A saved recipe names every setting, and none of them by choice.
    warn_of_unused_settings(load_recipe(tmp_path / "recipe.yaml", {}))
    assert [message.split()[0] for message in caplog.messages] == unused


def test_few_rows_get_more_epochs_unless_the_user_chose_them(tmp_path):
    usual, many = load_recipe("default", {}), Task(tuple(map(str, range(100))))
    assert planned_epochs(usual, 100_000, many) == usual.loop.epochs
    assert planned_epochs(usual, 640, many) == 10  # 200 steps of 32 rows
    assert planned_epochs(usual, 64, Task(("a", "b", "c"))) == 6  # 4 steps for each label
    assert planned_epochs(load_recipe("default", {"min_steps": 30}), 64, Task(("a", "b"))) == 15
    (tmp_path / "mine.yaml").write_text("epochs: 2")
    for recipe in (load_recipe("default", {"epochs": 2}), load_recipe(tmp_path / "mine.yaml", {})):
        assert planned_epochs(recipe, 200, many) == 2


def test_a_setting_is_not_overruled_by_one_that_the_user_did_not_give():
    usual = load_recipe("default", {})
    assert usual.optimization.top_layers_learning_rate
    assert usual.loop.cross_validate_below
    chosen = load_recipe("default", {"learning_rate": 3e-5, "validation_share": 0.2})
    assert chosen.optimization.top_layers_learning_rate is None
    assert chosen.loop.cross_validate_below == 0
