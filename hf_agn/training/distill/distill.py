"""The `distill` command: training a small student on a large teacher's scores."""

from pathlib import Path

from hf_agn.errors import InputError, listing
from hf_agn.hub.card import Origin
from hf_agn.inference.backends.pytorch import TorchScorer
from hf_agn.inference.hub_files import model_folder
from hf_agn.inference.loading import load_scorer
from hf_agn.inference.predictor import Scorer
from hf_agn.models.backbones import RANDOM_VECTORS
from hf_agn.models.families import section_of
from hf_agn.models.privacy import texts_needed
from hf_agn.options import DistillOptions, verb
from hf_agn.results import DistillResult
from hf_agn.tokenization.word_tokenizer import has_rare_words, is_trained_on_data
from hf_agn.training.choice.choose import choose_backbone
from hf_agn.training.choice.cleaning import asked_cleaner, cleaned, with_choice
from hf_agn.training.config.recipe import Recipe, load_recipe
from hf_agn.training.config.settings import BackboneSettings
from hf_agn.training.config.unused_settings import warn_of_unused_settings
from hf_agn.training.distill.teaching import label_with, with_teachers_scores
from hf_agn.training.guessing.unlabelled import UnlabelledTexts
from hf_agn.training.loop.processes import Processes, on_main_process
from hf_agn.training.prepare import prepare, tokenize_corpus
from hf_agn.training.run import Run, open_run, score_splits
from hf_agn.training.seen_splits import without_seen_scores
from hf_agn.training.setup.backbone import build_backbone, check_sources, starting_points
from hf_agn.utils.local_paths import last_part


def _student_recipe(options: DistillOptions, teacher: Scorer, folder: Path) -> Recipe:
    """Return the student's recipe, with the teacher's word vectors unless others are named.

    Those suit the teacher's language. But if the teacher's vocabulary has rare words that the
    student may not store, the student gets random vectors and its own vocabulary.

    Args:
        options: The command's options.
        teacher: The loaded teacher.
        folder: The teacher's folder.
    """
    overrides = options.overrides(model=options.student)
    recipe = load_recipe(options.recipe, overrides, options.device)
    usual = BackboneSettings.word_vectors, last_part(str(folder))
    is_chosen = "word_vectors" in overrides or recipe.backbone.word_vectors not in usual
    is_encoder = section_of(recipe.backbone.model) == "encoder"
    if not isinstance(teacher, TorchScorer) or is_chosen or is_encoder:
        return recipe
    is_stricter = (
        has_rare_words(teacher.tokenizer)
        or options.group_column not in (None, teacher.task.columns.group)
        or recipe.architecture["min_count"] > texts_needed(teacher.model.config.min_count)
    )
    is_pruned = not recipe.architecture["keep_rare_terms"]
    needs_own_vocabulary = is_trained_on_data(teacher.tokenizer) and is_stricter and is_pruned
    vectors = RANDOM_VECTORS if needs_own_vocabulary else str(folder)
    return recipe.with_backbone(word_vectors=vectors)


def _distill(run: Run, options: DistillOptions, recipe: Recipe, teacher: Scorer) -> DistillResult:
    """Read the rows, have the teacher score them, and train and save the student."""
    corpus = run.read(known=teacher.task, repeat_split=True)
    if unknown := corpus.task.labels[len(teacher.task.labels) :]:
        raise InputError(
            f"The teacher does not have these labels: {listing(unknown)}. Its own are: "
            f"{listing(teacher.task.labels)}. Add them with `hf-agn update` first."
        )
    corpus = without_seen_scores(corpus, teacher)
    cleaner = asked_cleaner(recipe)
    if cleaner is None:
        cleaner = teacher.cleaner
    recipe, candidates = choose_backbone(cleaned(corpus, cleaner), with_choice(recipe, cleaner))
    run.begin(corpus, recipe)
    unlabelled = []
    if options.unlabelled is not None:
        distinct = dict(UnlabelledTexts(options, corpus.task).new_texts(corpus))
        unlabelled = [text for text, _ in distinct.values()]
    wider, scores = label_with(teacher, unlabelled, corpus, recipe, run.workspace.scratch)
    backbone = build_backbone(cleaned(wider, cleaner), recipe, cleaner, was_chosen=bool(candidates))
    data = prepare(tokenize_corpus(wider, backbone), backbone, recipe)
    trained = run.fit(with_teachers_scores(data, wider, scores, teacher, recipe), recipe)
    result = run.save(trained, corpus, Origin("distilled", options.model))
    return {**result, "teacher": score_splits(teacher, corpus)}


@verb(DistillOptions)
@on_main_process
def distill(options: DistillOptions, processes: Processes) -> DistillResult:
    """Train a small, fast model on a large one's scores for the rows and for copies of them.

    The result is that of `train`, and under `teacher` the teacher's own metrics. Rows that the
    teacher was trained on would flatter both, so their metrics are `None`.

    Example:
        >>> hf_agn.distill("ticket-model", "tickets.csv", "student", unlabelled="inbox.txt")
    """
    folder = model_folder(options.model, options.revision)
    device = load_recipe(
        options.recipe, options.overrides(model=options.student), options.device
    ).device
    teacher = load_scorer(folder, device=device)
    recipe = _student_recipe(options, teacher, folder)
    warn_of_unused_settings(recipe, distilling=True)
    check_sources(recipe.backbone)
    inputs = starting_points(recipe.backbone)
    inputs |= {"the teacher": folder, "the unlabelled texts": options.unlabelled}
    with open_run(options, recipe, inputs, processes) as run:
        return _distill(run, options, recipe, teacher)
