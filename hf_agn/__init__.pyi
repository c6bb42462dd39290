from .errors import InputError as InputError
from .estimator import TextClassifier as TextClassifier
from .evaluation.compare import compare as compare
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.metrics import ClassificationMetrics as ClassificationMetrics
from .evaluation.metrics import MultiLabelMetrics as MultiLabelMetrics
from .experiments.running import experiment as experiment
from .explaining.predictor import explain as explain
from .explaining.predictor import load as load
from .exporting.export import export as export
from .hub.push import push as push
from .hub.write_card import write_card as write_card
from .inference.predict_file import predict_file as predict_file
from .inference.to_text import to_text as to_text
from .models.configuration_adasent import AdaSentConfig as AdaSentConfig
from .models.configuration_agn import AGNConfig as AGNConfig
from .models.count_table import CountTable as CountTable
from .models.extractors import WordVectorExtractor as WordVectorExtractor
from .models.modeling_adasent import (
    AdaSentForSequenceClassification as AdaSentForSequenceClassification,
)
from .models.modeling_adasent import AdaSentModel as AdaSentModel
from .models.modeling_agn import AGNForSequenceClassification as AGNForSequenceClassification
from .models.modeling_agn import AGNModel as AGNModel
from .reviewing.inspect import inspect as inspect
from .reviewing.review import review as review
from .routing.drift import drift as drift
from .routing.threshold import threshold as threshold
from .server.serve import serve as serve
from .statistics.counting import count_terms as count_terms
from .statistics.label_means import fit_label_means as fit_label_means
from .statistics.linear_path import fit_linear_path as fit_linear_path
from .statistics.map_step import attach_statistics as attach_statistics
from .statistics.map_step import fit_statistics as fit_statistics
from .tokenization.collator import AGNCollator as AGNCollator
from .tokenization.vector_files import read_word_vectors as read_word_vectors
from .tokenization.word_tokenizer import train_tokenizer as train_tokenizer
from .training.calibration import calibrate as calibrate
from .training.distill.distill import distill as distill
from .training.train import train as train
from .training.update.update import update as update
from .upgrading import upgrade as upgrade

__version__: str
