"""`text.tokenizer` as files for Hugging Face's tokenizer libraries, which give the same ids.

They use only what `tokenizers` 0.20, `tokenizers` 1.0 and the JavaScript library all have. So a
replacement is a fixed string, and nothing can change a word once the text has been split.
Looking behind is slow in 1.0, where looking ahead at the end of a pattern costs nothing.
"""

import json
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from fakesent_tf.core.settings import Casing
from fakesent_tf.core.special_tokens import END, SPECIAL_TOKENS, START, UNKNOWN
from fakesent_tf.exporting.light import characters
from fakesent_tf.exporting.light.characters import among, matching, spelled
from fakesent_tf.inference.light_inputs import TOKENS, WORDS, file_name, input_name
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.onnx.word_ids import clitic_ids
from fakesent_tf.nn.text.core_ops import LONGEST_WORD
from fakesent_tf.nn.text.tokenizer import CLITICS, LETTER, WORD, Tokenizer

Step = dict[str, Any]

_FILLER = "\u200b"  # No text has one after its control characters have become spaces.
_SEPARATORS = "'.,-"
_SUBSCRIPT_IOTA = "\u0345"


def tokenizer_files(networks: Sequence[Network]) -> dict[str, bytes]:
    """The file that makes each input of the networks' graph, by the file's name."""
    found = {}
    for part, network in enumerate(networks):
        tokens, tokenizer = network.encoder.tokens.split("\n"), network.encoder.tokenizer
        found[input_name(TOKENS, part)] = token_tokenizer(tokens, tokenizer)
        if word_mean := getattr(network.encoder, "word_mean", None):
            # This one isn't truncated. The graph does that, since the limit counts words, not ids.
            words = word_mean.tokens.split("\n")
            ids = _numbered(words) | clitic_ids(words)
            found[input_name(WORDS, part)] = _whole_words(ids, tokenizer.lowercase)
    return {
        file_name(name): json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode()
        for name, content in found.items()
    }


def token_tokenizer(tokens: Sequence[str], tokenizer: Tokenizer) -> dict[str, Any]:
    """Gives what `tokenizer` gives, between the start and the end token.

    The special tokens are no `added_tokens`, since "<s>" in a text is three ordinary tokens.
    """
    if tokenizer.subwords:
        content = _word_pieces(tokens, tokenizer.lowercase, tokenizer.strip_accents)
    else:  # Only tables of word pieces strip accents.
        content = _whole_words(_numbered(tokens), tokenizer.lowercase)
    first, last = SPECIAL_TOKENS[START], SPECIAL_TOKENS[END]
    content["post_processor"] = {
        "type": "BertProcessing",
        "cls": [first, START],
        "sep": [last, END],
    }
    content["truncation"] = {
        "max_length": tokenizer.max_tokens + 2,
        "strategy": "LongestFirst",
        "direction": "Right",
        "stride": 0,
    }
    return content


def _whole_words(ids: dict[str, int], lowercase: Casing) -> dict[str, Any]:
    clitic = _any_case(f"(?:n't|'(?:{CLITICS}))$")
    return _file(
        _normalizers(lowercase, ids),
        [_keep(_word()), _isolate(clitic)],
        {"type": "WordLevel", "vocab": ids, "unk_token": SPECIAL_TOKENS[UNKNOWN]},
    )


def _word_pieces(tokens: Sequence[str], lowercase: Casing, strip_accents: bool) -> dict[str, Any]:
    """WordPiece's limit on a word counts characters here, and bytes in TensorFlow.

    So in the text and in the vocabulary, fillers go before each character until it is as long as
    its bytes.
    """
    normalizers = _normalizers(lowercase, tokens)
    accents = among("")
    if strip_accents:
        accents = matching(r"\p{Mn}")
        normalizers += [{"type": "NFD"}, _replace(_inner_accents(accents), "")]
    wide = r"[\x{80}-\x{7FF}]", r"[\x{800}-\x{FFFF}]", r"[\x{10000}-\x{10FFFF}]"
    for fillers, pattern in enumerate(wide, start=1):
        filled = matching(pattern) & ~accents & ~among(_FILLER)
        normalizers.append(_replace(f"(?={spelled(filled)})", _FILLER * fillers))
    others = matching("(?s:.)") & ~accents & ~among(_SEPARATORS)
    parts = f"{spelled(among(_SEPARATORS))}|{spelled(others)}+"
    model = {
        "type": "WordPiece",
        "vocab": _numbered([_filled(token) for token in tokens]),
        "unk_token": SPECIAL_TOKENS[UNKNOWN],
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": LONGEST_WORD,
    }
    return _file(
        normalizers, [_keep(_word(lead=f"{spelled(among(_FILLER))}*")), _keep(parts)], model
    )


def _filled(token: str) -> str:
    token = token.replace(_FILLER, r"\u200b")  # No text had this token, and none may now.
    return "".join(_FILLER * (len(letter.encode()) - 1) + letter for letter in token)


def _inner_accents(accents: np.ndarray) -> str:
    """Accents inside a word. One at a word's edge decides where it ends, so it goes later.

    TensorFlow splits first and strips after. The two orders differ only for an accent between two
    digits of a decimal number, and for a mark of an unspaced script between two spacing marks.
    """
    letters = matching(LETTER)
    signs = matching("[^ ]") & ~letters & ~among(_SEPARATORS)
    within_a_word = spelled(letters | matching(r"\pM"))
    return (
        f"(?={spelled(accents)})(?:(?<={spelled(signs)}){spelled(accents)}+"
        f"|(?<={spelled(letters)}){spelled(accents & letters)}+(?={within_a_word}))"
    )


def _word(lead: str = "") -> str:
    """`lead` matches the fillers before a character."""
    marks = spelled(matching(r"\pM"))
    return (
        WORD.replace(LETTER, f"(?:{lead}{spelled(matching(LETTER))})")
        .replace(r"\pM", f"(?:{lead}{marks})")
        .replace(r"[^\pZ]", f"{lead}[^ ]")  # Normalised text has no other space.
        .replace(r"\d", "[0-9]")
    )


def _keep_unknown(tokens: Collection[str]) -> Step:
    """A library with a later Unicode might fold a new letter into one that the tokens have."""
    strange = characters.too_new() & ~among(set("".join(tokens)))
    last = np.flatnonzero(strange[:0x10000])[-1]  # The plane's last two will never be assigned.
    return _replace(spelled(strange), chr(last))


def _normalizers(lowercase: Casing, tokens: Collection[str]) -> list[Step]:
    """As `text.tokenizer.normalize`, though words that `tokens` lack may be spelled otherwise."""
    steps = [
        _keep_unknown(tokens),
        {"type": "Prepend", "prepend": " "},  # Before 1.0, a filler at the very start is a crash.
        _replace(r"\x{1B}\[[0-9;]*m", ""),
        _replace(spelled(matching(r"[\p{Cc}\p{Zl}\p{Zp}\x{1680}\x{200B}\x{FEFF}]")), " "),
        _replace("``|''|[“”„«»]", '"'),
        _replace("[‘’ʼ´`]", "'"),
    ]
    if lowercase == "turkic":
        steps += [{"type": "NFKC"}, _swap("İ", "i"), _swap("I", "ı")]
    steps += _case_folding(tokens) if lowercase else [{"type": "NFKC"}]
    clitic = _any_case(f"(?:n ?'t|'(?:t|{CLITICS}))")
    return [*steps, _replace("  +", " "), _replace(f" (?={clitic}(?:[^0-9A-Z_a-z]|$))", "")]


def _case_folding(tokens: Collection[str]) -> list[Step]:
    """ICU's NFKC_Casefold: lower case, but for a hundred letters, and no invisible characters."""
    folds, marks = characters.folds(), matching(r"\pM")
    invisible = [letter for letter, folded in folds.items() if not folded]
    like_marks = [letter for letter, folded in folds.items() if folded and marks[ord(folded[0])]]
    lowered = {letter.lower() for letter in "".join([*folds, *folds.values()])}
    # Python's own Unicode may be older, and the libraries lower what it doesn't know.
    left = [
        letter
        for letter in sorted(lowered)
        if folds.get(letter)
        and _decomposed(letter) == letter
        and unicodedata.category(letter) != "Cn"
    ]
    # Each swap takes time, and is needless if the tokens have neither spelling.
    known = {*_decomposed("".join(tokens)), _SUBSCRIPT_IOTA}
    left = [letter for letter in left if known.intersection(letter + folds[letter])]
    return [
        # A subscript iota becomes a letter, so marks must stay in place until it has.
        _replace(f"(?={spelled(marks | among(like_marks))})", _FILLER),
        {"type": "NFKD"},
        {"type": "Lowercase"},
        *(_swap(letter, folds[letter]) for letter in left),
        _replace(spelled(among(invisible)), ""),
        {"type": "NFC"},
    ]


def _decomposed(letter: str) -> str:
    return unicodedata.normalize("NFKD", letter)


def _any_case(pattern: str) -> str:
    """Engines differ in what else `(?i)` lets an ASCII letter match."""
    return "".join(f"[{sign}{sign.upper()}]" if sign.isalpha() else sign for sign in pattern)


def _numbered(tokens: Sequence[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens)}


def _replace(pattern: str, content: str) -> Step:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _swap(old: str, new: str) -> Step:
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


def _keep(pattern: str) -> Step:
    """Each match is a piece, and the rest is dropped."""
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": True}


def _isolate(pattern: str) -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _file(normalizers: list[Step], splitters: list[Step], model: Step) -> dict[str, Any]:
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": splitters},
        "post_processor": None,
        "decoder": None,
        "model": model,
    }
