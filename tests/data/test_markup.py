"""HTML becomes the text that a reader sees, and markup that is only mentioned stays."""

import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_agn.data.markup import visible_text, without_markup

OUTLOOK = (
    '<html xmlns:o="urn:o"><head><title>Mail</title><style>p.MsoNormal{margin:0cm}</style></head>'
    '<body><!--[if gte mso 9]><xml><o:x>96</o:x></xml><![endif]--><div class="WordSection1">\r\n'
    '<p class="MsoNormal">My <b>ca</b>rd&nbsp;was\r\ncharged<o:p></o:p></p>'
    "<p><o:p>&nbsp;</o:p></p><p>didn&#x27;t</p></div></body></html>"
)


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        (OUTLOOK, "My card was charged\n\ndidn't"),
        (OUTLOOK[: OUTLOOK.index("charged")], "My card was"),
        ("\ufeff<!DOCTYPE html>\n<HTML><BODY>one</BODY></HTML>\nfooter", "one footer"),
        ("<p>one</p>\n<p>two</p>\n", "one\ntwo"),
        ("<span>one &amp; two</span>", "one & two"),
        ("Hi,<div><br></div><div>my card</div>Ann", "Hi,\n\nmy card\nAnn"),
        ("Hi,<br>my card", "Hi,\nmy card"),
        ("Good film. <br /><br />Bad end.", "Good film.\n\nBad end."),
        ("<table><tr><td>a</td><td>b</td></tr><tr><td>c</td></tr></table>", "a b\nc"),
        ("<ul><li>one<li>two</ul>", "one\ntwo"),
        ("<pre>one\n<b>two\nthree</b></pre>", "one\ntwo\nthree"),
        ('<div style="DISPLAY: none"><p hidden>a</p></div><script>b</script><p>c</p>', "c"),
        ("<p>The &lt;b&gt; tag</p>", "The <b> tag"),
        ("<p><br></p>", ""),
    ],
)
def test_html_is_read_as_a_mail_program_shows_it(text, seen):
    assert without_markup(text) == seen


@pytest.mark.parametrize(
    "text",
    [
        "The <b> tag is not closed by </b>",
        "<div> is not closed by </div>",
        "<div>a</div> renders twice",
        "<html> lacks a lang, and so does <body>",
        "Use <br> or `<br>` or (<br>)",
        "This fails:\n<div>\n<p>x</p>\n</div>",
        "Blank page\n```html\n<html><body><p>x</p></body></html>\n```",
        "<!-- Describe the bug -->\nIt crashes\n```\n<div></div>\n```\n<br>",
        "<script>alert(1)</script>",
        "<ann@example.org> wrote to <bo@example.org>",
        "a<b and c>d, List<String>, <3",
    ],
)
def test_markup_that_a_plain_text_mentions_stays(text):
    assert without_markup(text) == text


def test_nothing_is_lost_however_deep_the_tags_are_nested():
    assert visible_text("<div><font>a " * 50_000 + "<p>end").split() == ["a"] * 50_000 + ["end"]


@given(
    st.lists(st.text("ab<>&\"'é我;#", min_size=1), min_size=1, max_size=5),
    st.sampled_from(["<p>{}</p>", "<div><span>{}</span></div>\n", "<p>{}<br></p>"]),
)
def test_escaped_lines_come_back_as_they_were(lines, form):
    assert without_markup("".join(form.format(html.escape(line)) for line in lines)) == "\n".join(
        lines
    )
