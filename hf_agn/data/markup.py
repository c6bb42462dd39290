"""Turning an HTML text into the text that a reader sees."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

BLOCKS = (
    "address,article,aside,blockquote,br,caption,center,dd,details,div,dl,dt,fieldset,figcaption,"
    "figure,footer,form,h1,h2,h3,h4,h5,h6,header,hr,li,main,nav,ol,p,pre,section,summary,table,"
    "tr,ul"
)
INLINE = "a,b,big,body,code,em,font,i,img,o:p,small,span,strong,sub,sup,tbody,td,th,u"
UNSEEN = (
    "head,noscript,script,style,template,title,[hidden],"
    '[style*="display:none" i],[style*="display: none" i]'
)
# A browser's parser takes quadratic time on deeply nested tags, so it gets 2,000 tags at a time.
# That number was set by hand.
PIECE = re.compile(r"[^<]*+(?:<[^<]*+){0,2000}")
# Placeholders for the breaks, while the source's own white space is collapsed.
BLOCK_EDGE = "\u2029"
LINE_BREAK = "\u2028"

_NAMES = f"{BLOCKS},{INLINE}".replace(",", "|")
_ATTRIBUTES = r"(?:\s[^<>]*+)?/?"
TAG = re.compile(rf"</?(?:{_NAMES}){_ATTRIBUTES}>", re.IGNORECASE)
CLOSING_TAG = re.compile(rf"</(?:{_NAMES})>|<br{_ATTRIBUTES}>", re.IGNORECASE)
DOCUMENT = re.compile(r"[\s\ufeff]*<(?:!doctype html|html|\?xml)[^<>]*+>\s*<", re.IGNORECASE)
OPENS_WITH_TAG = re.compile(
    rf"[\s\ufeff]*<(?i:!--|(?:{_NAMES}|head|meta|style){_ATTRIBUTES}>)(?! [a-z]+ )"
)
# Where a plain text would end its first line, as in "Hello,<br>" or "Hello. <br /><br />".
FIRST_LINE_ENDS_IN_TAG = re.compile(
    rf"[^<\n]++(?:(?<![\s`'\"(\[])<(?:br|div|p){_ATTRIBUTES}>|(?:<br{_ATTRIBUTES}>\s*){{2}})",
    re.IGNORECASE,
)


def is_html(text: str) -> bool:
    """Return whether a text is HTML, as opposed to plain text that mentions some markup.

    An unclear text counts as plain, since taking a bug report for HTML would delete its example.
    """
    if "<" not in text or not TAG.search(text):
        return False
    if DOCUMENT.match(text):
        return True
    if "```" in text:
        return False
    if FIRST_LINE_ENDS_IN_TAG.match(text):
        return True
    after_last_tag = text[text.rfind(">") + 1 :].rstrip()
    prose_follows = after_last_tag[:1].isspace()
    return bool(OPENS_WITH_TAG.match(text) and CLOSING_TAG.search(text)) and not prose_follows


def _keep_line_breaks(preformatted: "LexborNode") -> None:
    """Replace the newlines in a `<pre>` element by U+2028, in place.

    That placeholder keeps them as line breaks when the page's white space is collapsed.
    """
    for node in list(preformatted.traverse(include_text=True)):
        if "\n" in (node.text_content or ""):
            node.replace_with(str(node.text_content).replace("\n", LINE_BREAK))


def _text_with_breaks(html: str) -> str:
    """Return the visible text of HTML, with U+2029 around blocks and U+2028 at line breaks.

    These placeholders tell the visible breaks from the source's white space, which is still there.
    """
    from selectolax.lexbor import LexborHTMLParser  # Most runs meet no HTML.

    page = LexborHTMLParser(html)
    for node in reversed(page.css(UNSEEN)):  # Children go before their parents.
        node.decompose()
    if page.body is None:
        return ""
    for node in page.css("pre:not(pre pre)"):
        _keep_line_breaks(node)
    for node in page.css("td,th"):
        node.insert_after(" ")
    for node in page.css(BLOCKS):
        if node.tag == "br":
            node.insert_after(LINE_BREAK)
        else:
            node.insert_before(BLOCK_EDGE)
            node.insert_after(BLOCK_EDGE)
    return page.body.text()


def visible_text(html: str) -> str:
    """Return what a mail program shows of `html`: no tags or styles, and a line for each block."""
    text = "".join(_text_with_breaks(piece) for piece in PIECE.findall(html) if piece)
    lines = []
    for block in text.replace("\ufeff", "").split(BLOCK_EDGE):
        if block.strip(" \t\r\n"):
            own_lines = block.rstrip(" \t\r\n").removesuffix(LINE_BREAK).split(LINE_BREAK)
            lines += [" ".join(line.split()) for line in own_lines]
    return "\n".join(lines).strip()


def without_markup(text: str) -> str:
    """Return the visible text of an HTML text, and any other text as it is."""
    return visible_text(text) if is_html(text) else text
