r"""Taking quoted replies and signatures out of e-mails.

Each step is a pattern in the tokenizer's normalizer, so whatever tokenizes a text also cleans it.
The patterns are Oniguruma's: `\K` starts the part to remove, and `\G` is the end of the last one.
Each goes through the lines once, from the top, and none matches unless some line of the writer's
own would remain.
"""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from hf_agn.task import Text, from_halves, halves

PARTS = ("quotes", "signatures")
# A comment at its start tells our steps from a tokenizer's own.
MARK = re.compile(r"\(\?#clean (\w+)\)")

# Nothing is removed after so many lines of the writer's own. With lines of a bounded length, that
# keeps each match within the engine's limit of ten million steps back, past which it would fail.
_MANY = "{0,200}"
_SPACE = r"[ \t\r\x{a0}]*+"
_END = rf"{_SPACE}$"
_BLANK_LINE = r"[^\p{L}\p{N}\n>]*+\n"
_HAS_WORDS = r"(?=[^\p{L}\p{N}\n]*+[\p{L}\p{N}])"

_QUOTED = rf"{_SPACE}>"
_WROTE = (
    "wrote|writes|schrieb|a écrit|escribió|schreef|ha scritto|escreveu|skrev|napisał|"
    "написал|пишет|写道"
)
_ENDS_IN_A_COLON = r"(?=(?>[^\n]{1,200})(?<=[:\x{ff1a}]|[:\x{ff1a}][ \r]|: \r)$)"
_WROTE_LINE = rf"{_ENDS_IN_A_COLON}(?>[^\n]{{0,200}}?(?:{_WROTE}))[^\n]*+"
_ON = "(?:On|Am|Le|El|Op|Il|Em|Den|W dniu) "
_DATED = r"(?=[^\n]{0,60}?(?:[\d@]|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day))"
# "On 3 May, Ann wrote:", which mail programs break in two if it is long, or "ann@acme.org wrote:".
_ATTRIBUTION = (
    rf"{_SPACE}(?>{_ON}{_DATED}(?:[^\n]*+\n(?!{_QUOTED}|{_ON}))??{_WROTE_LINE}"
    rf"|(?=[^\n@]*+@){_WROTE_LINE})"
)
_BEFORE_A_QUOTE = rf"(?>{_ATTRIBUTION}|{_WROTE_LINE})(?=\s*+>)"
_QUOTE_LINE = rf"(?:{_QUOTED}[^\n]*+|{_BEFORE_A_QUOTE})"

_FROM = rf"{_SPACE}\*?(?:From|Von|De|Van|Da|Från) ?:[^\n]*+\n{_SPACE}\*?"
_RULE = rf"{_SPACE}[-_][-_]++ ?"
_ORIGINAL = (
    "Original Message|Ursprüngliche Nachricht|Message d'origine|Mensaje original|"
    "Oorspronkelijk bericht|Messaggio originale|Mensagem original"
)
_HISTORY = (
    rf"(?:{_ATTRIBUTION}|{_RULE}(?i:{_ORIGINAL})"
    rf"|{_FROM}(?:Sent|Gesendet|Envoyé|Enviado(?: el)?|Verzonden|Inviato|Skickat) ?:"
    rf"|(?:{_RULE})?{_SPACE}\n{_FROM}(?:Date|Datum|Fecha|Data) ?:)"
)
# What was forwarded is the matter itself.
_FORWARDED = r"[^\n]{0,30}?(?i:forwarded message|weitergeleitete nachricht|message transféré)"

_CLOSING = (
    "(?:(?:best|kind|warm|warmest|with) )?regards|best(?: wishes)?|all the best|cheers|"
    "(?:yours )?(?:sincerely|faithfully|truly)|(?:many )?thanks(?: again| in advance)?|thank you|"
    "mit freundlichen grüßen|(?:viele|beste|liebe) grüße|(?:bien )?cordialement|saludos|un saludo|"
    "atentamente|met vriendelijke groet(?:en)?|groeten|cordiali saluti|atenciosamente|pozdrawiam"
)
_CAPITALISED = r"\p{Lu}[\p{L}.'-]*+"
_NAME = rf"{_CAPITALISED}(?>(?:,? (?:van|von|der?|{_CAPITALISED})){{0,4}}){_END}"
_SIGNATURE = (
    rf"{_SPACE}(?:--{_END}|(?i:sent from my|get outlook for|von meinem \w+ gesendet|envoyé de mon|"
    rf"enviado desde mi|verzonden vanaf mijn)[^\n]{{0,40}}$"
    rf"|(?i:{_CLOSING})[,.!]?(?:{_END}\s{{1,6}}|(?<=,) ){_NAME})"
)


def _from_a_mark_on(mark: str, never_past: str = "(?!)") -> str:
    """The first line that starts with `mark`, and all that follows."""
    own_line = rf"(?:{_BLANK_LINE}){_MANY}(?!{mark}|{never_past}){_HAS_WORDS}[^\n]*+"
    more_lines = rf"(?:\n(?!{mark}|{never_past})[^\n]*+){_MANY}"
    return rf"\A(?>{own_line})(?>{more_lines})\K\n(?={mark})[\s\S]*+"


_HAS_OWN_LINE = rf"(?=(?>(?:{_QUOTE_LINE}\n|{_BLANK_LINE}){_MANY})(?!{_QUOTE_LINE}){_HAS_WORDS})"
_QUOTE_BLOCKS = (
    rf"(?:\A{_HAS_OWN_LINE}|\G(?!\A))(?>(?:(?!{_QUOTE_LINE})[^\n]*+\n){_MANY})"
    rf"\K(?>(?:{_QUOTE_LINE}(?:\n|\z)){{1,200}})"
)
PATTERNS = {
    "quotes": [_QUOTE_BLOCKS, _from_a_mark_on(_HISTORY, _FORWARDED)],
    "signatures": [_from_a_mark_on(_SIGNATURE, _FORWARDED)],
}


def _steps(tokenizer: Tokenizer) -> list[normalizers.Normalizer]:
    normalizer = tokenizer.normalizer
    if isinstance(normalizer, normalizers.Sequence):
        return [normalizer[index] for index in range(len(normalizer))]
    return [] if normalizer is None else [normalizer]


def _own_pattern(step: normalizers.Normalizer) -> str | None:
    if not isinstance(step, normalizers.Replace):
        return None
    pattern: str = json.loads(step.__getstate__())["pattern"].get("Regex", "")
    return pattern if MARK.match(pattern) else None


@dataclass(frozen=True)
class Cleaner:
    """With no patterns it changes nothing. A saved model keeps those that it was trained with."""

    patterns: tuple[str, ...] = ()

    @classmethod
    def named(cls, parts: Iterable[str]) -> Self:
        chosen = sorted(set(parts), key=PARTS.index)
        return cls(tuple(f"(?#clean {part}){rule}" for part in chosen for rule in PATTERNS[part]))

    @classmethod
    def of(cls, tokenizer: Tokenizer | None) -> Self:
        steps = [] if tokenizer is None else _steps(tokenizer)
        return cls(tuple(filter(None, map(_own_pattern, steps))))

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def __reduce__(self) -> tuple[type, tuple[tuple[str, ...]]]:
        return type(self), (self.patterns,)

    @property
    def names(self) -> list[str]:
        return [part for part in PARTS if any(f"(?#clean {part})" in p for p in self.patterns)]

    @cached_property
    def _replacements(self) -> list[normalizers.Normalizer]:
        return [normalizers.Replace(Regex(pattern), "") for pattern in self.patterns]

    @cached_property
    def _splitters(self) -> list[pre_tokenizers.Split]:
        return [pre_tokenizers.Split(Regex(pattern), "removed") for pattern in self.patterns]

    def install(self, tokenizer: Tokenizer) -> None:
        """Make this the tokenizer's cleaning, in place of any that it has."""
        if self != self.of(tokenizer):
            own = [step for step in _steps(tokenizer) if _own_pattern(step) is None]
            tokenizer.normalizer = normalizers.Sequence([*self._replacements, *own])

    def clean_string(self, text: str) -> str:
        for step in self._replacements if "\n" in text else ():
            text = step.normalize_str(text)
        return text

    def clean(self, text: Text) -> Text:
        return from_halves(list(map(self.clean_string, halves(text))))

    def kept_positions(self, text: str) -> Sequence[int]:
        """Where each character of the cleaned text stands in the original."""
        positions: Sequence[int] = range(len(text))
        for splitter in self._splitters if "\n" in text else ():
            kept = splitter.pre_tokenize_str(text)
            positions = [at for _, (start, end) in kept for at in positions[start:end]]
            text = "".join(piece for piece, _ in kept)
        return positions


NO_CLEANING = Cleaner()
