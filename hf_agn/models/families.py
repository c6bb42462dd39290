"""The model classes that the package offers, and their place in the Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from .extractors import small_extractor_names
from .modeling_adasent import AdaSentForSequenceClassification, AdaSentModel
from .modeling_agn import AGNForSequenceClassification, AGNModel
from .setting import SettingField

Classifier = type[AGNForSequenceClassification | AdaSentForSequenceClassification]

FAMILIES: list[tuple[type[AGNModel | AdaSentModel], Classifier]] = [
    (AGNModel, AGNForSequenceClassification),
    (AdaSentModel, AdaSentForSequenceClassification),
]


def register_auto_classes() -> None:
    """Register the AGN and AdaSent configs and models with the Auto classes of `transformers`."""
    for base_model, classifier in FAMILIES:
        config = classifier.config_class
        AutoConfig.register(config.model_type, config, exist_ok=True)
        AutoModel.register(config, base_model, exist_ok=True)
        AutoModelForSequenceClassification.register(config, classifier, exist_ok=True)


def classifier_for(name: str) -> Classifier:
    """Return the classifier class for a model's name: AdaSent's for `adasent`, else AGN's."""
    return AdaSentForSequenceClassification if name == "adasent" else AGNForSequenceClassification


def word_vector_models() -> list[str]:
    """Return the names of the models on word vectors. Any other name is an encoder's."""
    return [*small_extractor_names(), "adasent"]


def section_names() -> list[str]:
    """Return the names under which a recipe may give settings for one type of model only.

    They are the keys of its `per_model`: `encoder`, and each small model's name.
    """
    return ["encoder", *word_vector_models()]


def section_of(name: str) -> str:
    """Return the key of a recipe's `per_model` settings that applies to the model `name`.

    A small model has its own, such as `cnn`. Every pretrained encoder gives `encoder`.
    """
    return name if name in word_vector_models() else "encoder"


def config_fields() -> dict[str, SettingField]:
    """Return the fields of the AGN and AdaSent configs that a recipe may set, by name."""
    configs = (classifier.config_class for _, classifier in FAMILIES)
    return {name: field for config in configs for name, field in config.tunable_fields().items()}
