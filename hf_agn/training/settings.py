"""The settings of a training run. Those of the model itself are fields of its config."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class TrainingSettings(BaseModel):
    """`docs/settings.md` describes each field. The built-in recipes give the values."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: str = Field(min_length=1)
    word_vectors: str = Field(min_length=1)
    vocabulary_size: int = Field(ge=3)
    kim_cleaning: bool

    seed: int = Field(ge=0, lt=2**32)
    validation_share: float = Field(gt=0, lt=1)
    epochs: int = Field(ge=1)
    min_steps: int = Field(ge=0)
    patience: int = Field(ge=1)
    best_epoch_by: Literal["accuracy", "macro_f1"]
    batch_size: int = Field(ge=1)

    optimizer: Literal["adam", "adagrad"]
    learning_rate: float = Field(gt=0)
    head_learning_rate: float | None = Field(gt=0)
    word_vector_learning_rate: float | None = Field(ge=0)
    direct_path_learning_rate: float | None = Field(ge=0)
    schedule: Literal["linear", "constant"]
    warmup_share: float = Field(ge=0, lt=1)
    weight_decay: float = Field(ge=0)
    max_grad_norm: float = Field(ge=0)

    calibrate: bool
    mixed_precision: bool

    # A setting that older recipes lack has a default here, under which they behave as they did.
    shuffled_counts: float = Field(default=0.0, ge=0, le=1)
    class_weights: Literal["none", "balanced"] = "none"
    checkpoint_minutes: float = Field(default=10.0, ge=0)
    num_proc: int = Field(default=1, ge=1, le=1024)
    linear_path: bool = False
    head_start: bool = False
    tolerated_rows: int = Field(default=0, ge=0)
    augmented_rows: int = Field(default=40_000, ge=0)
    teacher_temperature: float = Field(default=2.0, gt=0)
    label_name_weight: float = Field(default=0.0, ge=0, le=100)
    head_start_scale: float = Field(default=1.0, gt=0, le=1)
    weight_averaging: bool = False
