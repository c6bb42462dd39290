"""The scorer for an exported folder. It needs only onnxruntime, tokenizers and NumPy."""

import itertools

import numpy as np

from hf_agn.atomic.own_files import MANIFEST
from hf_agn.errors import first_line
from hf_agn.inference.backends.packed_tokens import BYTES_PER_ID, PackedTokenizer
from hf_agn.inference.extras import from_onnx_extra
from hf_agn.inference.manifest import TOKENIZER, ExportFiles, damaged
from hf_agn.inference.predictor import TokenCounts, TokenLogits
from hf_agn.task import Answers, Text, from_halves
from hf_agn.tokenization.lengths import (
    TokenLimits,
    group_by_length,
    parts_to_tokenize,
    share_tokens,
)
from hf_agn.utils.cores import map_in_threads, scoring_threads

# Small enough that a batch's activations stay in a core's cache. Set by hand.
TOKENS_PER_BATCH = 1024
TOKENS_BY_NETWORK = {"encoder": 256, "cbow": 4096}
# More padding than this share of those tokens takes longer than starting another batch. It too
# was set by hand.
PADDING_SHARE = 1 / 12


class ExportScorer:
    """The base of an export's scorers: its manifest, tokenizer and task."""

    is_instant = False

    def __init__(self, files: ExportFiles) -> None:
        manifest = self.manifest = files.manifest
        self.files = files
        self.token_limits = TokenLimits(manifest.max_tokens, manifest.token_limit)
        self.tokenizer = PackedTokenizer(
            files.contents[TOKENIZER], manifest.token_limit, manifest.split_special_tokens
        )
        self.cleaner = self.tokenizer.cleaner
        self.was_mended = self.tokenizer.was_mended
        self.task = manifest.task.without_promise() if self.was_mended else manifest.task
        self.threads = scoring_threads()

    def token_counts(self) -> TokenCounts:
        """Return the tokenizer, and the token counts that the manifest holds."""
        counts = {int(token): count for token, count in self.manifest.token_counts.items()}
        return TokenCounts(self.tokenizer.tokenizer, counts)


class OnnxScorer(ExportScorer):
    """A scorer that runs the export's graph in onnxruntime.

    Each core runs whole batches, which is faster than sharing each operation among the cores.
    """

    def __init__(self, files: ExportFiles) -> None:
        super().__init__(files)
        folder = files.folder
        graph = self.manifest.graph
        runtime = from_onnx_extra("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # only fatal errors
        options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
        try:
            self.session = runtime.InferenceSession(
                files.contents[graph], options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise damaged(folder / graph, first_line(error)) from error
        if self.session.get_outputs()[0].shape[1] != len(self.task.labels):
            raise damaged(folder / MANIFEST, f"it does not name the labels of {graph}")
        self.outputs = [output.name for output in self.session.get_outputs()]
        if self.task.strangeness_quantiles and "strangeness" not in self.outputs:
            raise damaged(folder / MANIFEST, f"it has quantiles that {graph} has no output for")
        self.takes_types = len(self.session.get_inputs()) > 2
        self.tokens_per_batch = TOKENS_BY_NETWORK.get(self.manifest.network, TOKENS_PER_BATCH)

    def _batches(self, lengths: list[int]) -> list[list[int]]:
        """Group row numbers into the batches that the manifest allows, the shortest texts first."""
        if self.manifest.batching == "packed":
            return list(share_tokens(lengths, self.tokens_per_batch, self.threads))
        if self.manifest.batching == "any":
            most = self.tokens_per_batch
            return list(group_by_length(lengths, most, most * PADDING_SHARE))
        ascending = sorted(range(len(lengths)), key=lengths.__getitem__)
        if self.manifest.batching == "none":
            return [[row] for row in ascending]
        batches = []
        for length, same in itertools.groupby(ascending, lengths.__getitem__):
            rows = list(same)
            size = max(self.tokens_per_batch // max(length, 1), 1)
            batches += [rows[start : start + size] for start in range(0, len(rows), size)]
        return batches

    def _run(self, texts: list[Text], names: list[str]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the texts' lengths and the graph's named outputs, in the texts' order."""
        ids, types = self.tokenizer.encode(texts)
        sizes = [len(row) // BYTES_PER_ID for row in ids]
        lengths = np.array(sizes)

        def run(rows: list[int]) -> list[np.ndarray]:
            """Pad these rows into one batch, and run the graph on it."""
            mask = np.arange(max(sizes[rows[-1]], 1)) < lengths[rows, None]
            inputs = {"attention_mask": mask.astype(np.int64)}
            columns = {"input_ids": ids} | ({"token_type_ids": types} if self.takes_types else {})
            for name, column in columns.items():
                inputs[name] = np.zeros(mask.shape, dtype=np.int64)
                if column is not None:
                    packed = b"".join(map(column.__getitem__, rows))
                    inputs[name][mask] = np.frombuffer(packed, dtype=np.int32)
            return list(self.session.run(names, inputs))

        batches = self._batches(sizes)[::-1]  # The longest first, so that the threads end together.
        parts = map_in_threads(run, batches, self.threads)
        order = np.argsort(np.concatenate(batches))
        return lengths, [np.concatenate(output)[order] for output in zip(*parts, strict=True)]

    def features(self, texts: list[Text]) -> np.ndarray | None:
        """Return the vector that the classifier reads for each text, if the graph gives it."""
        return self._run(texts, ["features"])[1][0] if "features" in self.outputs else None

    def token_logits(self, text: Text) -> TokenLogits | None:
        """Run the encoder on a cleaned text, if the graph gives its tokens' logits."""
        if "token_logits" not in self.outputs:
            return None
        cut = from_halves(parts_to_tokenize(text, self.manifest.token_limit))
        [found] = self.tokenizer.tokenizer.encode_batch([cut])
        columns = {"input_ids": found.ids, "attention_mask": found.attention_mask}
        columns |= {"token_type_ids": found.type_ids} if self.takes_types else {}
        inputs = {name: np.array([column], np.int64) for name, column in columns.items()}
        [[logits]] = self.session.run(["token_logits"], inputs)
        spans = list(zip(found.sequence_ids, found.offsets, strict=True))
        return TokenLogits(found.ids, spans, logits)

    def answer(self, texts: list[Text]) -> Answers:
        """Return the answers for some checked texts."""
        names = ["scores", "strangeness"] if self.task.strangeness_quantiles else ["scores"]
        lengths, (scores, *outlier_scores) = self._run(texts, names)
        answers = self.task.answers(scores, lengths, *outlier_scores)
        return answers.with_empty_texts_unfamiliar(texts)
