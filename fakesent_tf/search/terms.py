"""Text to the terms that keyword search compares: the stems of its words, in any script."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import tantivy

from fakesent_tf.core.messages import warn
from fakesent_tf.search.passages import UNSPACED

# An index records this. Raise the number whenever any text would get other terms than before.
TERMS_VERSION = f"2, {tantivy.__version__}"  # type: ignore[attr-defined]

_STEMMERS = {
    "en": "english", "ar": "arabic", "da": "danish", "de": "german", "el": "greek",
    "es": "spanish", "fi": "finnish", "fr": "french", "hu": "hungarian", "it": "italian",
    "nl": "dutch", "no": "norwegian", "pt": "portuguese", "ro": "romanian", "ru": "russian",
    "sv": "swedish", "ta": "tamil", "tr": "turkish",
}  # fmt: skip
# tantivy has no stop words to know these by, but no other common language uses their letters much.
_OWN_LETTERS = {"ar": "[ةكي]", "el": "[α-ω]", "ro": "[șțţ]", "ta": "[\u0b80-\u0bff]", "tr": "[ığ]"}
_WITH_STOP_WORDS = {code: name for code, name in _STEMMERS.items() if code not in _OWN_LETTERS}
UNKNOWN_LANGUAGE = "und"

_LEAST_SHARE = 0.13  # Of a text's words, that must show its language.
_LONGEST_TERM = 100  # Bytes.
# Korean has spaces, but it joins particles to its nouns.
_UNSPACED_RUN = re.compile(f"[{UNSPACED}\uac00-\ud7a3]+")
_MARKS = "".join(
    chr(code) for code in range(0xE00, 0x309B) if unicodedata.category(chr(code)) in ("Mn", "Mc")
)
_LETTER = re.compile(f".[{_MARKS}]*")
_LONG_RUN = re.compile(r"\S{1,500}")  # Normalizing takes quadratic time in a run of marks.
# Normalizing would turn a sign such as ™ or ² into letters or digits of the word beside it.
_SPACED_SIGNS = {
    code: f" {chr(code)} "
    for code in range(0xA0, 0x3400)
    if unicodedata.category(chr(code)) in ("So", "Sc", "No")
}
_ACCENTS = dict.fromkeys(range(0x300, 0x370)) | str.maketrans("đłøı", "dloi")
_COMPOUND = re.compile(r"[^\W_]+(?:[-_.\u2010][^\W_]+)*")
_RUN = re.compile(r"[^\W_]+")
_VERSIONS_V = re.compile(r"\b[vV](?=\d+\.\d)")
# Between the parts of camelCase, HTTPServer and AB1234.
_JOINT = re.compile(
    r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=\d|[A-Z][a-z]{2})|(?<=\d)(?=[a-zA-Z])", re.ASCII
)
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_](?=\d)")
_MARKER = "\u02ad"  # It counts as a letter, and no language writes it.


class Analyzer:
    """Splits a text into its terms, and then adds other forms in which people type its words.

    So `Wi-Fi café` has the terms wi, fi and café, and then wifi and cafe. The terms keep their
    order, which lets a phrase be found.

    Args:
      language: A code such as "de". The stems of an unknown one are English's.
    """

    def __init__(self, language: str) -> None:
        self.language = language
        self.of_prepared = _stems(_words(), language)
        content = _words()
        if language in _WITH_STOP_WORDS:
            content = content.filter(tantivy.Filter.stopword(_WITH_STOP_WORDS[language]))
        self._content = _stems(content, language)
        self._forms = lru_cache(2**16)(self._forms_of)

    def prepared(self, text: str) -> tuple[str, str]:
        """Its words in order, and their other forms. Both are in lower case, and unstemmed."""
        if not text.isascii():
            runs = _LONG_RUN.findall(text.replace("\u00ad", "").translate(_SPACED_SIGNS))
            text = unicodedata.normalize("NFKC", " ".join(runs))
            text = _UNSPACED_RUN.sub(_letters_and_pairs, text)
        words = text.split()
        forms = list(map(self._forms, words))
        others = " ".join(other for _, other in forms if other)
        if len(words) > 2 and text.isupper():  # No acronym stands out there.
            others = re.sub(rf"{_MARKER}(?!\d)\w+", "", others)
        return " ".join(parts for parts, _ in forms), others

    def terms(self, text: str) -> list[str]:
        return self.of_prepared.analyze(" ".join(self.prepared(text)))

    def query_terms(self, text: str) -> list[str]:
        """Without words such as "the", unless it has no others."""
        return self._content.analyze(" ".join(self.prepared(text))) or self.terms(text)

    def phrase(self, text: str) -> list[str]:
        """Its terms in order, without the other forms."""
        return self.of_prepared.analyze(self.prepared(text)[0])

    def joined(self, text: str) -> str:
        """As one word, with no punctuation. Digits stay apart, since 3.1.40 isn't 31.4.0."""
        text = _BETWEEN_DIGITS.sub(_MARKER, _VERSIONS_V.sub("", text))
        return self._lower("".join(_RUN.findall(text)))

    def is_stop_word(self, word: str) -> bool:
        return not self._content.analyze(self._lower(word))

    def _forms_of(self, word: str) -> tuple[str, str]:
        word = _VERSIONS_V.sub("", word)
        others = []
        for compound in _COMPOUND.findall(word):
            runs = _RUN.findall(compound)
            others += [self._lower(run) for run in runs if _JOINT.search(run)]
            if len(runs) > 1:
                others.append(self.joined(compound))
            elif compound.isupper() and len(compound) > 1 and self.is_stop_word(compound):
                others.append(_MARKER + self._lower(compound))  # IT is not "it".
        parts = self._lower(_JOINT.sub(" ", word))
        if not parts.isascii() and not _UNSPACED_RUN.search(parts):
            # A stemmer needs the accents, so a word typed without them may get another stem.
            for part in _RUN.findall(parts):
                plain = without_accents(part)
                is_new = self.of_prepared.analyze(plain) != self.of_prepared.analyze(part)
                if is_new and not self.is_stop_word(part):
                    others.append(plain)
        return parts, " ".join(others)

    def _lower(self, text: str) -> str:
        if self.language in ("tr", "az"):
            text = text.replace("I", "ı")
        return text.replace("İ", "i").casefold()


def without_accents(word: str) -> str:
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).translate(_ACCENTS))


def language_code(named: str) -> str:
    """The same for de, de-AT and German."""
    name = re.split("[-_]", named.lower())[0]
    code = {stemmer: code for code, stemmer in _STEMMERS.items()}.get(name, name)
    if code not in _STEMMERS:
        warn(f"--language={named} has no stemmer. These do: {', '.join(_STEMMERS)}.")
    return code


def guess_language(texts: Sequence[str]) -> str:
    text = unicodedata.normalize("NFC", " ".join(_LONG_RUN.findall(" ".join(texts)))).lower()
    words = _words().build().analyze(text)
    shown = {}
    for code, name in _WITH_STOP_WORDS.items():
        others = _words().filter(tantivy.Filter.stopword(name)).build().analyze(text)
        shown[code] = len(words) - len(others)
    for code, letters in _OWN_LETTERS.items():
        shown[code] = len(re.findall(f"{letters}\\w*", text))
    best = max(shown, key=shown.__getitem__)
    return best if shown[best] > _LEAST_SHARE * len(words) else UNKNOWN_LANGUAGE


def _words() -> tantivy.TextAnalyzerBuilder:
    words = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(r"[\p{L}\p{N}\p{M}]+"))
    return words.filter(tantivy.Filter.remove_long(_LONGEST_TERM))


def _stems(words: tantivy.TextAnalyzerBuilder, language: str) -> tantivy.TextAnalyzer:
    stems = words.filter(tantivy.Filter.stemmer(_STEMMERS.get(language, "english")))
    if language in _STEMMERS:  # In others, such as Vietnamese, accents may tell most words apart.
        stems = stems.filter(tantivy.Filter.ascii_fold())
    return stems.build()


def _letters_and_pairs(run: re.Match[str]) -> str:
    letters = _LETTER.findall(run[0])
    words = [f"{this} {this}{then}" for this, then in zip(letters, letters[1:], strict=False)]
    return f" {' '.join([*words, letters[-1]])} "
