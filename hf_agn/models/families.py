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
    """Register each family's config and models with the Auto classes of `transformers`."""
    for base_model, classifier in FAMILIES:
        config = classifier.config_class
        AutoConfig.register(config.model_type, config, exist_ok=True)
        AutoModel.register(config, base_model, exist_ok=True)
        AutoModelForSequenceClassification.register(config, classifier, exist_ok=True)


def classifier_for(name: str) -> Classifier:
    """Return the class whose `from_backbone` builds the model called `name`."""
    return AdaSentForSequenceClassification if name == "adasent" else AGNForSequenceClassification


def word_vector_models() -> list[str]:
    """Return the names of the models on word vectors. Any other name is an encoder's."""
    return [*small_extractor_names(), "adasent"]


def section_names() -> list[str]:
    """Return the sections that a recipe's `per_model` may have."""
    return ["encoder", *word_vector_models()]


def section_of(name: str) -> str:
    """Return the `per_model` section for a model: its own name, or `encoder` for any encoder."""
    return name if name in word_vector_models() else "encoder"


def config_fields() -> dict[str, SettingField]:
    """Return the config fields that a recipe may set, of all families, by name."""
    configs = (classifier.config_class for _, classifier in FAMILIES)
    return {name: field for config in configs for name, field in config.tunable_fields().items()}
