r"""Regular expressions for the parts of an e-mail that are not its message.

There is one rule: a quotation or a signature goes only if it stands under a message, and nothing
above it points to it. In doubt it stays, since a footer costs little and a lost message everything.
A forward stays, and loses only its envelope.

Both Oniguruma, which `tokenizers` runs, and JavaScript must read these patterns alike. So they use
no flags, `^`, `$`, `\b`, `\d`, `\w` or possessive repeats, and no lookahead inside a lookbehind.
Every repeat that can be retried is bounded, since Oniguruma fails after ten million retries.
"""

# Nothing is removed further into a text than this, which bounds the work of looking back.
# This and the bounds on repeats below were set by hand.
LONGEST_MESSAGE = 2000


def _phrases(alternatives: str) -> str:
    """Return a regex that matches lower-case `alternatives`, such as `hi|hello`, in any case.

    A match must begin at the start of a word.
    """
    letters = (f"[{c}{c.upper()}]" if c.islower() and c != "ß" else c for c in alternatives)
    return rf"(?<!\p{{L}})(?:{''.join(letters)})"


def _after(pattern: str) -> str:
    """Return a lookbehind for `pattern`, written as a double negative.

    Oniguruma lets only a negative lookbehind hold another one.
    """
    return f"(?<!(?<!{pattern}))"


_SPACE = r"[ \t\r\u00a0]{0,20}"
_LINE_END = rf"{_SPACE}(?![^\n])"
_UP_TO_HERE = rf"[\s\S]{{0,{LONGEST_MESSAGE}}}?"
_TEXT_END = r"(?=\s{0,200}(?![\s\S]))"

# What a message is.

_SMALL_TALK = _phrases(
    "hi|hello|hey|dear|greetings|good (?:morning|afternoon|evening|day)|whom it may|thanks?|"
    "hope|sorry to|have a (?:nice|good|great|lovely)|regards|sent from|any (?:news|updates?)|"
    "following up|hallo|geehrter?|guten|danke?|bonjour|merci|hola|gracias|beste|geachte|bedankt|"
    "gentile|grazie|olá|obrigado|obrigada|hej|tak|tack"
)
# A note that passes a mail on looks like a reply to it, and only such words tell them apart.
_HANDOVER = _phrases(
    "handle|deal with|take (?:care|over)|a look|look (?:at|into)|advise|assist|sort|pass(?:ing)?|"
    "(?:for|to) you|your (?:team|area|thoughts)|came in|customer|client|he|she|him|her|them|"
    "this (?:one|is|was|for|to|from|please|up|asap|today|looks|should|needs|e?-?mail|"
    "message|ticket|request|case|complaint)|(?:this|it) ?[.,!?]|this\r?\n|kunden?|klant|cliente"
)
_POINTER = _phrases(
    "below|beneath|inline|in red|fyi|fya|fwd?:|wg:|tr:|rv:|forward(?:ed|ing)|the following|"
    "(?:contact|web|feedback) form|new (?:message|ticket|request|submission|enquiry|inquiry)|"
    "unten|anbei|weitergel|ci-dessous|transféré|abajo|reenv|hieronder|doorgest|sotto|inoltr|"
    "abaixo|nedenfor"
)
_CLOSING = _phrases(
    "(?:(?:best|kind|warm|warmest|with) )?regards|best(?: wishes)?|all the best|cheers|"
    "(?:yours )?(?:sincerely|faithfully|truly)|(?:many )?thanks(?: again| in advance)?|thank you|"
    "mit freundlichen grüßen|(?:viele|beste|liebe) grüße|(?:bien )?cordialement|saludos|un saludo|"
    "atentamente|met vriendelijke groet(?:en)?|groeten|cordiali saluti|atenciosamente|pozdrawiam"
)
_STOPS = r".,!?;:\n\u3002\uff01\uff0c\uff1f"
_WORD = rf"[^{_STOPS} ]"
_REST_OF_CLAUSE = rf"(?:[^{_STOPS}]{{0,80}}[{_STOPS}])?"
# A title or a signature has no such word.
_PLAIN_WORD = r"(?<!\p{L})(?:\p{Ll}{3}(?<!and|van|von)|\p{Lo})"
_UNSPACED = r"[\u0e00-\u0e7f\u3040-\u9fff]{8}"


def _under_a_message(words: int, small_talk: str) -> str:
    """Return regex lookbehinds that hold only below the writer's own message in an e-mail.

    A message is a clause of at least `words` words that does not match `small_talk` and stands
    before any closing, such as "Regards". They fail if the text above points to what follows, as
    "see below" or a final colon does.
    """
    clause = (
        rf"(?:{_WORD}(?: {{1,3}}{_WORD}{{1,40}}){{{words - 1}}}|{_UNSPACED}){_SPACE}[{_STOPS}]"
        + _after(_PLAIN_WORD + _REST_OF_CLAUSE)
        + rf"(?<!{small_talk}(?:[^\p{{L}}{_STOPS}]{_REST_OF_CLAUSE}|[{_STOPS}]|(?<=[{_STOPS}])))"
        + rf"(?<!(?<![^\n]){_CLOSING},?{_SPACE}\n[\s\S]{{0,400}}?)"
    )
    # A line that ends in a colon introduces what follows, and so does "--- Forwarded ---".
    introduction = r"(?::|\p{L} ?-{3,40})\s{1,20}"
    return f"(?<!{introduction})(?<!{_POINTER}{_UP_TO_HERE})" + _after(clause + _UP_TO_HERE)


def _part(opening: str, rest: str, words: int = 3, small_talk: str = _SMALL_TALK) -> str:
    """Return a regex for a quotation or a signature, which matches only below a real message.

    Args:
        opening: What the part's first line starts with. It is a lookahead, and consumes nothing.
        rest: What is removed, from the start of that line.
        words: The fewest words in a clause that counts as a message.
        small_talk: Phrases, such as greetings, that keep a clause from counting.
    """
    is_early = rf"(?<![\s\S]{{{LONGEST_MESSAGE}}})"
    return rf"\n(?={_SPACE}(?![ \t]){opening}){is_early}{_under_a_message(words, small_talk)}{rest}"


# Quotations.

_WROTE = "(?:wrote|writes|schrieb|a écrit|escribió|schreef|ha scritto|escreveu|skrev|napisał|写道)"
_ADDRESS = r"<\s?[^\s@]{1,64}@[^\s>]{1,100}>"
_ON = "(?:On|Am|Le|El|Op|Il|Em|Den|W dniu) "
_NOT_BY_THE_WRITER = r"(?![^\n]{0,200} (?:I|we|you|your|ich) )"
# "On 3 May, Ann wrote:", which mail programs break in two if it is long.
_FIRST_HALF = rf"(?:{_ON}[^\n]{{1,200}}[^\n\r.!?:]\r?\n)?"
_ATTRIBUTION = (
    rf"(?={_FIRST_HALF}[^\n>][^\n]{{0,200}}[:\uff1a]{_LINE_END}){_NOT_BY_THE_WRITER}"
    rf"(?={_FIRST_HALF}[^\n]{{0,200}}(?:{_WROTE}|{_ADDRESS})){_FIRST_HALF}[^\n]*[:\uff1a]{_LINE_END}"
)
_DATED = rf"(?={_ON}[^\n]{{0,60}}(?:20[0-9][0-9]|[0-9]:[0-9][0-9]))"
# Some mail programs write this. Without a date and `>` lines, it may be the writer's own words.
_YOU_WROTE = rf"{_DATED}[^\n]{{1,80}}, you wrote:{_LINE_END}"
_QUOTED_LINES = rf"(?:(?:\n{_SPACE}){{1,4}}>[^\n]{{0,2000}}(?![^\n])){{1,500}}"
_ORIGINAL = _phrases(
    "original message|ursprüngliche nachricht|message d'origine|mensaje original|"
    "oorspronkelijk bericht|messaggio originale|mensagem original"
)
_HEADERS = r"(?:[^\n]{1,500}\n){0,6}"


def _header(names: str) -> str:
    """Return a pattern for the start of a header line with one of `names`, such as `From:`."""
    return rf"{_SPACE}\*?(?:{names}) ?:"


_FROM = _header("From|Von|De|Van|Da|Från|Fra")
_TO = _header("To|An|À|Para|Aan|A|Till|Til")
_SENT = _header("Sent|Gesendet|Envoyé|Enviado(?: el)?|Verzonden|Inviato|Skickat|Sendt")
_SUBJECT = _header("Subject|Betreff|Objet|Asunto|Onderwerp|Oggetto|Assunto|Ämne|Emne")
# Outlook's. A form may have some of these lines too, but seldom all.
_HEADER_BLOCK = (
    rf"(?:[-_]{{5,100}}\s{{1,4}})?(?=[^\n:]{{2,12}}:)(?={_HEADERS}{_FROM})(?={_HEADERS}{_SUBJECT})"
    rf"(?={_HEADERS}(?:{_SENT}|{_TO}))(?:{_FROM}|{_SUBJECT})"
)
_NOT_A_FORWARD = rf"(?!\s{{0,4}}(?:[^\n]{{0,500}}\n){{0,8}}?{_SUBJECT}[* ]{{0,3}}{_POINTER})"

# What stands between and after the quoted lines stays, since it may be an answer.
REPLY = _part(
    rf"(?:{_ATTRIBUTION}|{_YOU_WROTE})\s{{1,20}}>",
    rf"[^\n]*(?:\n[^\n>][^\n]{{0,200}})?{_QUOTED_LINES}",
)
UNMARKED_REPLY = _part(rf"{_DATED}{_ATTRIBUTION}(?!\s{{0,20}}>)", r"[\s\S]*")
HISTORY = _part(
    rf"(?:-{{2,20}} ?{_ORIGINAL}|{_HEADER_BLOCK}){_NOT_A_FORWARD}",
    r"[\s\S]*",
    words=4,
    small_talk=f"(?:{_SMALL_TALK}|{_HANDOVER})",
)
# Markdown has these too, so they are no sign of e-mail. `>>>` is Python's prompt.
FINAL_QUOTE = _part(r"\n> ", _SPACE + _QUOTED_LINES + _TEXT_END)

# Of a forward or a form, the subject and the message stay. The lines with its sender and date go,
# and the `>` before a forward's lines: a model that never met those in training is misled by them.
_MARK = "(?:> ?)?"
_NO_PROSE = r"(?![^\n]{0,120}[ :]\p{Ll}{3,20} \p{Ll}{3,20}(?![^\s.,!?]))"
_DATE = _header("Date|Datum|Fecha|Data|Dato|Cc|Reply-To")
_ENVELOPE_LINES = rf"(?:{_MARK}(?:{_FROM}|{_TO}|{_SENT}|{_DATE}){_NO_PROSE}[^\n]{{0,120}}\n){{1,6}}"
_TOPIC = rf"{_MARK}(?:{_SUBJECT}|{_header('Message')})"
ENVELOPE = (
    rf"(?<![^\n])(?:(?={_MARK}{_FROM}){_ENVELOPE_LINES}(?={_TOPIC})"
    rf"|(?={_ENVELOPE_LINES})(?<={_SUBJECT}[^\n]{{0,200}}\n){_ENVELOPE_LINES}"
    rf"|> ?(?<![\s\S]{{{LONGEST_MESSAGE}}})(?<=\n> {_FROM}{_UP_TO_HERE}))"
)

# Signatures: a closing, and a few short lines of names, titles, numbers and addresses.

_NAME = (
    r"(?:\p{Lu}\p{Ll}[^\s@]{0,30}|\p{Lu}{1,4}[.,]?(?! \p{Lu}{2})|[^\p{L}\s]{1,20}|of|at|and|"
    r"v[ao]n|der?|[^\s@]{1,64}@[^\s@]{1,64}|(?:www\.|https?://)[^\s@]{1,80})"
)
_NAME_LINE = rf"(?=[^\n]{{1,80}}(?![^\n])){_NAME}(?: {{1,3}}{_NAME}){{0,7}}{_LINE_END}"
_SENT_FROM = (
    _phrases("sent from|get outlook for|von meinem|envoyé de|enviado desde|verzonden vanaf")
    + r"[^\n]{0,20}(?:[Pp]hone|iPad|iOS|Android|Galaxy|Outlook|mobile)(?: gesendet| device)?"
    + _LINE_END
)
_SIGNED = (
    rf"(?:(?:--|{_CLOSING}[,.]?){_SPACE}\n\s{{0,4}}|{_CLOSING}, )(?=\p{{Lu}}){_NAME_LINE}"
    rf"(?:\n\s{{0,4}}{_NAME_LINE}){{0,5}}(?:\n\s{{0,4}}{_SENT_FROM})?"
)
SIGNATURE = _part(rf"(?:{_SIGNED}|{_SENT_FROM}){_TEXT_END}", r"[\s\S]*")
