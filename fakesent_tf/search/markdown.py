"""The title of a Markdown page, and the text that its reader sees."""

import re

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n(\s*[\w-]+ ?[:=].*?)\n\1[ \t]*(?:\n|\Z)", re.S)
_FIELD = re.compile(r"^(title|description|summary|keywords|tags) ?[:=][ \t]*(.*)", re.M | re.I)
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)[^`\n]*$", re.M)
_TITLE = re.compile(r"\A\s*+(?:# +(.+)|(.+)\n=+[ \t]*$)", re.M)
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.S)
_CODE_OR_MARKUP = re.compile(
    r"""
    `(?P<code>[^`\n]+)`
    | !?\[(?P<label>[^\[\]]*)\]\([^()\n]*(?:\([^()\n]*\)[^()\n]*)?\)  # A link or an image.
    | \*\*(?P<bold>[^*\n]+)\*\*
    | ^\[[^\]^\n]+\]:[ ]\S+$  # Where a link leads.
    | ^[-=|:*][-=|:* ]{2,}$  # A rule, or the line under a table's header.
    | </?(?:a|b|br|details|div|em|i|img|kbd|li|ol|p|span|strong|summary|table|t[dhr]|ul)\b[^<>]*>
    """,
    re.M | re.X,
)


def title_and_text(page: str) -> tuple[str, str]:
    """The title is the front matter's, or the heading that the page starts with, or else ""."""
    fields = {}
    if front := _FRONT_MATTER.match(page):
        fields = {key.lower(): value.strip("\"'[]>| ") for key, value in _FIELD.findall(front[2])}
        page = page[front.end() :]
    blocks = _FENCE.split(page)
    blocks[::2] = [_COMMENT.sub("", prose) for prose in blocks[::2]]  # Code stays as it is.
    title = fields.pop("title", "")
    if not title and (heading := _TITLE.match(blocks[0])):
        title, blocks[0] = _plain(heading[1] or heading[2]).strip(), blocks[0][heading.end() :]
    blocks[::2] = map(_plain, blocks[::2])
    return title, "\n\n".join([*fields.values(), "".join(blocks).strip()]).strip()


def _plain(prose: str) -> str:
    def shown(found: re.Match[str]) -> str:
        return found["code"] or _plain(found["label"] or found["bold"] or "")

    return _CODE_OR_MARKUP.sub(shown, prose)
