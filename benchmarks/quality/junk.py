"""Junk to measure `score` on. It shares no code with the junk that training makes."""

import base64
import re
import string
import sysconfig
import tokenize
from pathlib import Path

_KEYS = "qwertyuiop", "asdfghjkl", "zxcvbnm"
_MENU = """Home, About Us, Contact, Products, Services, Blog, News, Careers, Log in, Sign up,
    Search, Privacy Policy, Terms of Use, FAQ, Help, Sitemap, My Account, Cart, Checkout, Shop,
    Events, Gallery, Downloads, Support, Forum, Subscribe, Next, Previous, Skip to content, Sports,
    Weather, Business, Travel, Opinion, Videos, Our Team, Pricing, Donate, Cookie Settings,
    Back to top"""


def junk_of_each_kind(sentences, html_dir, count, random):
    """`sentences` are clean ones to damage, and `html_dir` has real pages."""

    def each(make):
        return [make(random) for _ in range(count)]

    def damaged(change, texts):
        return [change(text, random) for text in sampled(texts)]

    def sampled(texts):
        return random.sample(texts, min(count, len(texts)))

    long = [text for text in sentences if len(text.split()) >= 8]
    typeset = [text for text in map(_typeset, sentences) if not text.isascii()]
    return {
        "Random letters": each(_random_letters),
        "Keyboard mashing": each(_mashing),
        "Base64": each(lambda random: base64.b64encode(random.randbytes(45)).decode()),
        "Lines of HTML": sampled(_html_lines(html_dir)),
        "Lines of Python": sampled(_code_lines()),
        "A sentence with a tag": damaged(_tagged, sentences),
        "Wrongly decoded, as Windows-1252": damaged(_decoder("cp1252"), typeset),
        "Wrongly decoded, in other codecs": damaged(
            _decoder("cp437", "cp1250", "koi8_r", "gbk"), typeset
        ),
        "Menus with separators": each(lambda random: _menu(random, [" | ", " » ", " - ", " / "])),
        "Menus without": each(lambda random: _menu(random, [" "])),
        "Shuffled words": damaged(_shuffled, long),
        "A typo in one word of five": damaged(lambda *given: _mistyped(*given, 0.2), long),
        "One typo": damaged(lambda *given: _mistyped(*given, 0), long),
        "Cut off at any letter": damaged(_cut_at_a_letter, long),
        "Cut off between words": damaged(_cut_at_a_space, long),
    }


def _random_letters(random):
    sizes = [random.randint(2, 9) for _ in range(random.randint(3, 15))]
    return " ".join("".join(random.choices(string.ascii_lowercase, k=size)) for size in sizes)


def _near_key(letter, random):
    [(row, column)] = [
        (row, keys.index(letter)) for row, keys in enumerate(_KEYS) if letter in keys
    ]
    near = "".join(
        keys[max(column - 1, 0) : column + 2] for keys in _KEYS[max(row - 1, 0) : row + 2]
    )
    return random.choice(near.replace(letter, ""))


def _mashing(random):
    words = []
    for _ in range(random.randint(1, 6)):
        word = random.choice(_KEYS[1])
        for _ in range(random.randint(3, 12)):
            word += _near_key(word[-1], random)
        words.append(word)
    return " ".join(words)


def _html_lines(folder):
    paths = filter(Path.is_file, sorted(Path(folder).rglob("*.html")))
    pages = (path.read_text("utf-8", "replace") for path in paths)
    lines = {line.strip() for page in pages for line in page.splitlines()}
    return sorted(line for line in lines if 20 <= len(line) <= 300 and re.search("<.+>", line))


def _code_lines():
    """From Python's own library. Comments and strings may be prose, so their lines are left out."""
    found = set()
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("[a-f]*.py")):
        with path.open("rb") as file:
            tokens = list(tokenize.tokenize(file.readline))
        prose = {
            token.line for token in tokens if token.type in (tokenize.COMMENT, tokenize.STRING)
        }
        found |= {token.line.strip() for token in tokens if token.line not in prose}
    return sorted(line for line in found if len(line) >= 20 and not re.search("['\"]", line))


def _tagged(text, random):
    words, tag = text.split(), random.choice(["u", "code", "small", "sup", "abbr", "cite", "mark"])
    place = random.randrange(len(words))
    words[place] = f"<{tag}>{words[place]}</{tag}>"
    return " ".join(words)


def _typeset(text):
    return re.sub('"([^"]*)"', r"“\1”", text).replace("'", "’")


def _decoder(*codecs):
    return lambda text, random: text.encode().decode(random.choice(codecs), "replace")


def _menu(random, separators):
    items = random.sample(re.split(r",\s+", _MENU), random.randint(4, 9))
    return random.choice(separators).join(items)


def _shuffled(text, random):
    return " ".join(random.sample(text.split(), len(text.split())))


def _mistyped(text, random, share):
    """A finger lands on a neighbouring key."""
    words = text.split()
    places = [place for place, word in enumerate(words) if re.search("[a-z]{3}", word)]
    for place in random.sample(places, min(len(places), max(1, round(share * len(words))))):
        word = words[place]
        key = random.choice(list(re.finditer("[a-z]", word)))
        words[place] = word[: key.start()] + _near_key(key[0], random) + word[key.end() :]
    return " ".join(words)


def _cut_at_a_letter(text, random):
    return text[: round(len(text) * random.uniform(0.3, 0.8))]


def _cut_at_a_space(text, random):
    return _cut_at_a_letter(text, random).rsplit(" ", 1)[0]
