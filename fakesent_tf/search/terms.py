"""Text to the terms that keyword search compares: the stems of its words, in any script."""

import re
import unicodedata
from collections.abc import Sequence

from fakesent_tf.core.install import MissingPackageError
from fakesent_tf.core.messages import warn
from fakesent_tf.search.passages import UNSPACED

try:
    import tantivy
except ModuleNotFoundError as error:
    raise MissingPackageError(
        "An index needs tantivy, which the light install has as its `search` extra. Run "
        "`pip install './export/light[search]'` in the project's folder."
    ) from error

_STEMMERS = {
    "en": "english", "ar": "arabic", "da": "danish", "de": "german", "el": "greek",
    "es": "spanish", "fi": "finnish", "fr": "french", "hu": "hungarian", "it": "italian",
    "nl": "dutch", "no": "norwegian", "pt": "portuguese", "ro": "romanian", "ru": "russian",
    "sv": "swedish", "ta": "tamil", "tr": "turkish",
}  # fmt: skip
# tantivy has no stop words to know these by, but no other common language uses their letters much.
_OWN_LETTERS = {"ar": "[ةكي]", "el": "[α-ω]", "ro": "[șțţ]", "ta": "[\u0b80-\u0bff]", "tr": "[ığ]"}
_WITH_STOP_WORDS = {code: name for code, name in _STEMMERS.items() if code not in _OWN_LETTERS}
UNKNOWN = "und"

_LEAST_SHARE = 0.13  # Of a text's words, that must show its language.
_LONGEST_TERM = 100  # Bytes.
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_MARKS = "".join(
    chr(code) for code in range(0xE00, 0x309B) if unicodedata.category(chr(code)) in ("Mn", "Mc")
)
_LETTER = re.compile(f".[{_MARKS}]*")


class Analyzer:
    """`language` is a code such as "de". The stems of an unknown one are English's."""

    def __init__(self, language: str) -> None:
        self.language = language
        self.of_prepared = _stems(_words(), language)
        content = _words()
        if language in _WITH_STOP_WORDS:
            content = content.filter(tantivy.Filter.stopword(_WITH_STOP_WORDS[language]))
        self._content = _stems(content, language)

    def prepared(self, text: str) -> str:
        """In lower case, with each letter and each pair of a script without spaces as a word."""
        if self.language in ("tr", "az"):
            text = text.replace("I", "ı")
        if text.isascii():
            return text.lower()
        text = unicodedata.normalize("NFKC", text).replace("İ", "i").casefold()
        return _UNSPACED_RUN.sub(_letters_and_pairs, text.replace("\u00ad", ""))

    def terms(self, text: str) -> list[str]:
        return self.of_prepared.analyze(self.prepared(text))

    def query_terms(self, text: str) -> list[str]:
        """Without words such as "the", unless it has no others."""
        return self._content.analyze(self.prepared(text)) or self.terms(text)


def language_code(named: str) -> str:
    """The same for de, de-AT and German."""
    name = re.split("[-_]", named.lower())[0]
    code = {stemmer: code for code, stemmer in _STEMMERS.items()}.get(name, name)
    if code not in _STEMMERS:
        warn(f"--language={named} has no stemmer. These do: {', '.join(_STEMMERS)}.")
    return code


def guess_language(texts: Sequence[str]) -> str:
    text = unicodedata.normalize("NFC", " ".join(texts)).lower()
    words = _words().build().analyze(text)
    shown = {}
    for code, name in _WITH_STOP_WORDS.items():
        others = _words().filter(tantivy.Filter.stopword(name)).build().analyze(text)
        shown[code] = len(words) - len(others)
    for code, letters in _OWN_LETTERS.items():
        shown[code] = len(re.findall(f"{letters}\\w*", text))
    best = max(shown, key=shown.__getitem__)
    return best if shown[best] > _LEAST_SHARE * len(words) else UNKNOWN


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
