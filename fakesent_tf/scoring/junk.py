"""Made-up junk of the kinds that scraped text holds, from the words of any corpus."""

import itertools
import random
import string
import unicodedata
from collections.abc import Sequence

_TAGS = "a b br div em font h1 h2 h3 i img input li meta p script span strong table td tr ul"
_ATTRIBUTES = "alt class height href id name rel src style title type value width"
_ENTITIES = "amp nbsp quot lt gt copy rsquo mdash #39 #160 #8217 #x27"
_BRACKETS = "[[ ]]", "{{ }}", "{% %}", "[b] [/b]", "** **", "== ==", "\\emph{ }", "<!-- -->"
_OPERATORS = (
    "= = ( ( ( ) ): ); (); . . . _ _ : ; , , { } [ ] / \" ' - + * # $ & == => -> // \\ % @ < >"
)
_KEYWORDS = "class const def else false for function if import in int new null return self this var"
_SEPARATORS = "|", "|", "|", "»", ">", "-", "/", "·", "•", *[""] * 12
_WRONG_CODECS = "cp1252 cp1252 latin_1 ascii mac_roman cp850 cp866 cp1251 cp1253 cp1257 shift_jis"
_TYPOGRAPHY = {"'": "’", '"': "“”", "-": "–—", "--": "—", "...": "…", "$": "£€"}
_STRANGE = range(0xA1, 0x180), range(0x391, 0x3CA), range(0x410, 0x450), range(0x2190, 0x25A1)
_ACCENTS = "\u0300\u0301\u0301\u0303\u0308"
_OTHER_SCRIPTS = range(0x430, 0x450), range(0x3B1, 0x3CA), range(0x4E00, 0x7000)
_SMALL_WORDS = 40
# These are no junk, though few corpora have them.
SMILEYS = ["🙂", "😂😂", "❤", ":)", ":(", ";)", ":D"]


class Junk:
    """`words` come commonest first. Each public method gives a new text."""

    def __init__(self, words: Sequence[str], counts: Sequence[float], seed: int) -> None:
        self._random = random.Random(seed)
        self._running_text = self._random.choices(words, counts, k=20_000)
        plain = [word for word in words if word.isalpha()] or list(words)
        large = plain[min(_SMALL_WORDS, len(plain) // 2) :]
        totals = list(itertools.accumulate((20 + rank) ** -0.8 for rank in range(len(large))))
        self._large_words = self._random.choices(large, cum_weights=totals, k=20_000)
        self._letters = "".join(self._large_words)
        self._alphabet = sorted(set(self._letters[:2_000]))

    def line(self) -> str:
        """A whole text of junk."""
        kinds = self._gibberish, self._markup, self._code, self._menu, self._foreign
        return self._random.choices(kinds, (3, 1, 5, 8, 1))[0]()

    def scrap(self) -> str:
        """A little markup, as is left in a sentence."""
        choose = self._random.choice
        match self._random.randrange(6):
            case 0:
                return f"&{choose(_ENTITIES.split())};"
            case 1:
                return choose(choose(_BRACKETS).split())
            case 2 | 3:
                return choose(("</{}>", "</{}>", "<{}>", "<{} />")).format(self._tag_name())
            case _:
                return self._tag()

    def garbled(self, word: str) -> str:
        """The word in the wrong encoding. Words have lost curly quotes, so they get them back."""
        choose = self._random.choice
        if word in _TYPOGRAPHY:
            word = choose(_TYPOGRAPHY[word])
        word = word.replace("'", "’")
        if word.isascii():
            place = 1 + self._random.randrange(len(word))
            word = unicodedata.normalize("NFC", word[:place] + choose(_ACCENTS) + word[place:])
        if self._random.random() < 0.6:
            return word.encode().decode(choose(_WRONG_CODECS.split()), "replace")
        # Any other codec also leaves ASCII alone, and makes a strange letter of each other byte.
        return "".join(
            chr(byte if byte < 128 else choose(choose(_STRANGE))) for byte in word.encode()
        )

    def _some(self, items: Sequence[str], least: int, most: int) -> list[str]:
        return self._random.choices(items, k=self._random.randint(least, most))

    def _gibberish(self) -> str:
        choose, alphabet = self._random.choice, self._alphabet
        few = self._some(alphabet, 3, 8)
        letters = choose((alphabet, alphabet, self._letters, few, [*alphabet, *string.digits]))
        longest, count = choose((4, 7, 10, 20)), self._random.randint(1, 5)
        words = ("".join(self._some(letters, 2, longest)) for _ in range(count))
        return " ".join(words) + choose(("", "", "."))

    def _tag_name(self) -> str:
        is_usual = self._random.random() < 0.8
        return self._random.choice(_TAGS.split() if is_usual else self._large_words)

    def _tag(self) -> str:
        names = self._some(_ATTRIBUTES.split(), 0, 2)
        attributes = "".join(f' {name}="{self._name()}"' for name in names)
        return f"<{self._tag_name()}{attributes}>"

    def _name(self) -> str:
        """The name of a variable, a style or a page."""
        choose = self._random.choice
        if self._random.random() < 0.15:
            return str(self._random.randrange(1_000))
        name = choose(("-", "_", "/", ".", "")).join(self._some(self._large_words, 1, 3))
        return f"http://www.{name}.com/" if self._random.random() < 0.1 else name

    def _markup(self) -> str:
        parts = (self.scrap() + " ".join(self._some(self._large_words, 0, 2)) for _ in range(4))
        return "".join(itertools.islice(parts, self._random.randint(1, 4)))

    def _code(self) -> str:
        keywords, parts = _KEYWORDS.split(), list[str]()
        for sign in self._some(_OPERATORS.split(), 1, 6):
            name = self._name() if self._random.random() < 0.7 else self._random.choice(keywords)
            parts += *self._some(keywords, 0, 1), name, sign
        return " ".join(parts[: self._random.choice((-1, None))])

    def _menu(self) -> str:
        items = self._some(self._large_words, 3, 9)
        for place, item in enumerate(items):
            if self._random.random() < 0.45:
                other = self._random.choice((self._large_words, self._running_text))
                items[place] = " ".join(self._random.sample([item, self._random.choice(other)], 2))
        return f" {self._random.choice(_SEPARATORS)} ".join(items)

    def _foreign(self) -> str:
        """Another script in the wrong encoding."""
        codes = self._random.choice(_OTHER_SCRIPTS)
        words = (
            self._random.choices(codes, k=size) for size in self._random.sample(range(1, 8), 3)
        )
        return self.garbled(" ".join("".join(map(chr, word)) for word in words))
