"""Markdown, HTML and reStructuredText as the plain text that a reader sees, with its headings."""

import html
import re
import tomllib
import unicodedata
from collections import Counter
from html.parser import HTMLParser
from typing import Any, NamedTuple

import yaml
from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_SEARCHED_FIELDS = "description", "summary", "keywords", "tags"
_EMBEDDED_FILE = re.compile(r"data:[\w/+.;=-]{0,100};base64,[\w+/=%-]*")
_MDX_CODE = re.compile(r"""import (["'{*]|\w+(,| from ))|export (const|default|function|let) """)
# An MDX comment, the fence of an admonition, or the tag that a template engine replaces.
_DIRECTIVE = re.compile(r"\A\{/\*.*\*/\}\Z|^:::+ *\w*|\A\{%[^%]*%\}\Z", re.M | re.S)
_NAMED_ANCHOR = re.compile(r"\{:? ?#([\w.:-]+) ?\}\s*\Z")
_MARKDOWN_HEADING = re.compile(r"\A# |^#{2,6} ", re.M)

_OPENING_TAG = re.compile(r"<([a-zA-Z][^\s<>/]*+)([^<>]*/>)?")
_CLOSING_TAG = re.compile(r"</([a-zA-Z][^\s<>/]*+)\s*>")
_LINE_BREAK = re.compile(r"<br ?/?>", re.I)
_ENTITY = re.compile(r"&#?\w{2,8};")
_HEADINGS = "h1", "h2", "h3", "h4", "h5", "h6"
_VOID = {
    "area",
    "base",
    "br",
    "col",
    "embed",
    "hr",
    "img",
    "input",
    "link",
    "meta",
    "source",
    "wbr",
}
_NEED_NO_END = _VOID | {"body", "dd", "dt", "head", "html", "li", "p", "tbody", "td", "th", "tr"}
_UNSEEN = {"footer", "nav", "script", "style", "svg", "template", "title"}
_INLINE = {
    *("a", "abbr", "b", "cite", "code", "del", "em", "font", "i", "ins", "kbd", "mark", "q", "s"),
    *("samp", "small", "span", "strong", "sub", "sup", "tt", "u", "var", "wbr"),
}
# What a tag puts between texts. Any other that isn't inline starts a paragraph.
_SEPARATORS = {"br": "\n", "li": "\n", "tr": "\n", "td": " ", "th": " ", "img": " "}
_SHOWS_HTML = {*_HEADINGS, *_INLINE, *_NEED_NO_END, "div", "ol", "pre", "table", "ul"}

_RST_HEADING = re.compile(r"^(?:([=~^\"'`#*+-])\1+\n *)?(\S.*)\n([=~^\"'`#*+-])\3{2,} *$", re.M)
_RST_MARKUP = re.compile(
    r"""
    ^[ ]*\.\.[ ](?:_.*|[\w:-]+::)  # A link's target, or a directive's name.
    | (?::[\w:-]{1,30}:)?``?(?P<quoted>[^`]+?)(?:\s<[^<>`]+>)?``?_{0,2}  # Code, a role or a link.
    | \*\*(?P<bold>[^*\n]+)\*\*
    """,
    re.M | re.X,
)


class Heading(NamedTuple):
    start: int  # Its place in the page's text, where it is a line of its own.
    text: str
    anchor: str


class Page(NamedTuple):
    title: str  # Empty if the page names none.
    text: str
    headings: tuple[Heading, ...] = ()


def from_markdown(source: str, is_mdx: bool = False) -> Page:
    """The title is the front matter's, or else the first heading if that is of the top level."""
    fields, source = _front_matter(_EMBEDDED_FILE.sub("", source))
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.validateLink = lambda url: True  # type: ignore[method-assign]  # No link is followed.
    if is_mdx:  # There, indented lines are the content of components.
        parser.disable("code")
    references: dict[str, Any] = {}
    tokens = parser.parse(source, references)
    for token in tokens:
        if token.type == "inline" and token.level == 1 and _MDX_CODE.match(token.content):
            token.children = []
        for child in token.children or ():
            if child.type == "text":
                child.content = _DIRECTIVE.sub("", child.content)
    rendered = parser.renderer.render(tokens, parser.options, references)
    about = [fields[name] for name in _SEARCHED_FIELDS if fields.get(name)]
    return _HtmlReader(rendered).page(fields.get("title", ""), about)


def from_html(source: str) -> Page:
    """Of a page that marks its main content, only that is read."""
    reader = _HtmlReader(_EMBEDDED_FILE.sub("", source))
    page = reader.page()
    return page._replace(title=page.title or " ".join(reader.title.split()))


def from_rst(source: str) -> Page:
    """docutils would drop the text of every directive that only Sphinx knows."""

    def plain(text: str) -> str:
        return _RST_MARKUP.sub(lambda found: found["quoted"] or found["bold"] or "", text)

    pieces = _RST_HEADING.split(source)
    blocks = [_Block(plain(pieces[0]))]
    for heading, body in zip(pieces[2::4], pieces[4::4], strict=True):
        blocks += [_Block(plain(heading), level=1 if len(blocks) == 1 else 2), _Block(plain(body))]
    return _page(blocks, "")


def from_cell(text: str, title: str) -> Page:
    """A text with no suffix to say what it is. With no tags or headings, it stays as it is."""
    text = _EMBEDDED_FILE.sub("", text)
    title = _unescaped(title)
    if _MARKDOWN_HEADING.search(text):
        page = from_markdown(text)
    elif _LINE_BREAK.search(text) or _SHOWS_HTML & _closed_tags(text):
        page = _HtmlReader(text).page(title)
    else:
        return Page(title, _unescaped(text))
    if title and page.title not in ("", title):
        title = f"{title}: {page.title}"
    return page._replace(title=title or page.title)


def _unescaped(text: str) -> str:
    """Only entities that end in a semicolon, so that a URL's `&copy=1` stays."""
    return _ENTITY.sub(lambda found: html.unescape(found[0]), text)


def _front_matter(source: str) -> tuple[dict[str, str], str]:
    """Its fields as text, and the rest of the page."""
    if not (found := _FRONT_MATTER.match(source)):
        return {}, source
    try:
        is_toml = found[1] == "+++"
        fields = tomllib.loads(found[2]) if is_toml else yaml.load(found[2], yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError):  # As from `title: Step 1: sign in`.
        fields = dict(re.findall(r"^(\w+) ?[:=] (.+)", found[2], re.M)) or found[2]
    if not isinstance(fields, dict | None):  # The page starts with a rule.
        return {}, source
    texts = {}
    for name, value in (fields or {}).items():
        values = value if isinstance(value, list) else [value]
        texts[name.lower()] = ", ".join(str(v) for v in values if isinstance(v, str | int | float))
    return texts, source[found.end() :]


class _Block(NamedTuple):
    """A heading, or the text between two."""

    text: str
    level: int = 0  # From 1 to 6 for a heading.
    anchor: str = ""  # If the page gives the heading one.


def _page(blocks: list[_Block], title: str) -> Page:
    title, text, headings = " ".join(title.split()), "", []
    slugs: Counter[str] = Counter()
    for block in blocks:
        shown = re.sub(r"\n\s*\n", "\n\n", block.text).strip()
        if block.level and shown:
            named = _NAMED_ANCHOR.search(shown)
            shown = " ".join(_NAMED_ANCHOR.sub("", shown).split())
            is_first = not slugs
            anchor = _unused_slug(shown, slugs)
            if is_first and block.level == 1 and title in ("", shown):
                title = shown
                continue
            headings.append(
                Heading(len(text), shown, named[1] if named else block.anchor or anchor)
            )
        if shown:
            text += shown + ("\n" if block.level else "\n\n")
    return Page(title, text.rstrip(), tuple(headings))


def _unused_slug(heading: str, used: Counter[str]) -> str:
    """As GitHub makes it: without punctuation, and numbered from its second use."""
    kept = (c for c in heading.lower() if c in " -_" or unicodedata.category(c)[0] in "LMN")
    slug = plain = "".join(kept).replace(" ", "-")
    while slug in used:
        used[plain] += 1
        slug = f"{plain}-{used[plain]}"
    used[slug] = 0
    return slug


def _closed_tags(source: str) -> set[str]:
    return {name.lower() for name in _CLOSING_TAG.findall(source)}


class _Element(NamedTuple):
    tag: str
    is_unseen: bool
    is_main: bool
    keeps_spaces: bool


class _HtmlReader(HTMLParser):
    """What only looks like a tag, as in `List<String>` or `a<b and c>d`, stays in the text."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.title = ""
        self._open = [_Element("", False, False, False)]
        self._open_tags: Counter[str] = Counter()
        # Each block's pieces of text, with whether they are main content; its level; its anchor.
        self._blocks: list[tuple[list[tuple[str, bool]], int, str]] = [([], 0, "")]
        self._separator = ""
        real = _NEED_NO_END | _closed_tags(source)

        def escaped(tag: re.Match[str]) -> str:
            return tag[0] if tag[2] or tag[1].lower() in real else f"&lt;{tag[0][1:]}"

        # A comment that never ends would hide the rest, and `<![` can make the parser raise.
        comments, end, rest = _OPENING_TAG.sub(escaped, source).rpartition("-->")
        self.feed((comments + end + rest.replace("<!--", "&lt;!--")).replace("<![", "<!-["))
        self.close()

    def page(self, title: str = "", first: list[str] | None = None) -> Page:
        has_main = any(is_main for pieces, _, _ in self._blocks for _, is_main in pieces)
        blocks = [_Block(text) for text in first or ()]
        for pieces, level, anchor in self._blocks:
            text = "".join(text for text, is_main in pieces if is_main or not has_main)
            blocks.append(_Block(text, level, anchor))
        return _page(blocks, title)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given, outer = {name: value or "" for name, value in attrs}, self._open[-1]
        self._separate(tag)
        pieces, level, anchor = self._blocks[-1]
        if tag in _HEADINGS and not outer.is_unseen:
            self._blocks.append(([], int(tag[1]), given.get("id", "")))
        elif level and not anchor and "headerlink" in given.get("class", ""):  # As Sphinx has it.
            self._blocks[-1] = pieces, level, given.get("href", "").partition("#")[2]
        if tag not in _INLINE:  # An image's text, or what a component such as a tab shows.
            for name in given.keys() & {"alt", "label", "title"} if tag != "link" else ():
                self.handle_data(f"{given[name]} ")
        if tag not in _VOID:
            is_unseen = tag in _UNSEEN or given.get("role") == "navigation"
            is_main = "main" in (tag, given.get("role"))
            self._open_tags[tag] += 1
            self._open.append(
                _Element(
                    tag,
                    outer.is_unseen or is_unseen or "headerlink" in given.get("class", ""),
                    outer.is_main or is_main,
                    outer.keeps_spaces or tag == "pre",
                )
            )

    def handle_endtag(self, tag: str) -> None:
        self._separate(tag)
        if tag in _HEADINGS:
            self._blocks.append(([], 0, ""))
        closed = None
        while self._open_tags[tag] and closed != tag:
            closed = self._open.pop().tag
            self._open_tags[closed] -= 1

    def handle_data(self, data: str) -> None:
        element, pieces = self._open[-1], self._blocks[-1][0]
        if element.tag == "title" and not self._open_tags["svg"]:
            self.title += data
        if element.is_unseen:
            return
        data = data.replace("\u200b", "")
        if not element.keeps_spaces:
            # Spaces at either end are held back, since a line break may yet replace them.
            self._separator = self._separator or (" " if data[:1].isspace() else "")
            data, after = " ".join(data.split()), " " if data[-1:].isspace() else ""
        else:
            after = ""
        if data:
            pieces.append((self._separator + data, element.is_main))
            self._separator = after

    def _separate(self, tag: str) -> None:
        if tag not in _INLINE:
            separator = _SEPARATORS.get(tag, "\n\n")
            self._separator = max(self._separator, separator, key=["", " ", "\n", "\n\n"].index)
