"""Turns text in any script into the terms that BM25 counts.

Terms are stored in the index, so a change to what this module gives needs the index rebuilt.
"""

import hashlib
import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain

import Stemmer

MAX_TERM_BYTES = 64
MAX_QUERY_TERMS = 64

_STOP_WORDS_TEXT = """
    a about after again all also am an and any are arent as at be because been before being both but by
    can cannot cant could couldnt did didnt do does doesnt doing dont during each for from had hadnt has
    hasnt have havent having he her here hers herself him himself his how i if in into is isnt it its
    itself just me might more most must my myself no nor not of on onto or other our ours ourselves shall
    she should shouldnt so some such than that the their theirs them themselves then there these they
    this those through to too until upon us very was wasnt we were werent what when where whether which
    while who whom whose why will with wont would wouldnt you your yours yourself yourselves
"""
_STOP_WORDS = frozenset(_STOP_WORDS_TEXT.split())

_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
UNSPACED = (
    _HAN + "\u3041-\u309a\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff"  # kana
    "\u1100-\u11ff\uac00-\ud7ff"  # Hangul has spaces, but its particles cling to the word
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecf"  # Thai, Lao
    "\u1000-\u103f\u1050-\u109f\u1780-\u17d3"  # Burmese, Khmer
    "\u1950-\u19df\u1a20-\u1a7f\u1b00-\u1b4c\ua980-\ua9c0"  # Tai scripts, Balinese, Javanese
    "\u3105-\u312f\ua000-\ua48c"  # Bopomofo, Yi
)
_EMOJI = "©®\u2194-\u21aa\u2300-\u23ff\u25a0-\u27bf\u2934\u2935\u2b00-\u2bff\U0001f000-\U0001faff"
# `\w` leaves out combining marks, which would cut an Indic word at every vowel sign.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x10000)) if unicodedata.category(c)[0] == "M")
_LETTER = rf"[^\W{UNSPACED}]"
_WORD = rf"(?:[A-Za-z](?:\+\+|#)|{_LETTER}(?:{_LETTER}|(?![{UNSPACED}])[{_MARKS}])*+)"
_TOKEN = re.compile(
    rf"(?P<name>{_WORD}(?:[.-]{_WORD})*+)|(?P<unspaced>[{UNSPACED}]+)"
    rf"|(?P<emoji>[\U0001f1e6-\U0001f1ff]{{2}}|[{_EMOJI}])"
)
_LONE_HAN = re.compile(rf"(?<![{_HAN}])[{_HAN}](?![{_HAN}])")
UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_BETWEEN_WORDS = re.compile(r"[\s,;()\[\]{}<>|=\"“”—]+")

# Normalising sorts each run of marks in quadratic time, so a run that no language has is cut short.
_PILED_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32})(?=[^\x00-\x7f])")
_IGNORED = re.compile(
    "(?<![иИ])\u0306|[\u0300-\u0305\u0307-\u036f\u1ab0-\u1aff\u1dc0-\u1dff]"  # accents; й is a letter
    "|[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u065f\u0670]"  # Hebrew, Arabic vowels
    "|[\u00ad\u200c-\u200f\u2060\ufeff\u20e3\ufe00-\ufe0f\U000e0100-\U000e01ef]"  # hints for display
    "|[\U0001f3fb-\U0001f3ff]"  # skin tones
)
_PUNCTUATION = str.maketrans("’ʼ‐", "''-")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_CONTRACTION = re.compile(r"(?<=\w)'(?:s|d|m|ll|re|ve)\b|(?<=n)'(?=t\b)", re.IGNORECASE)

# From the loosest joint of an identifier to the tightest.
_JOINTS = (
    re.compile(r"\."),
    re.compile("-"),
    re.compile("_+"),
    re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z]{2})"),
)
# A joint between digits stays, or `1.10` would be `11.0`.
_SILENT_JOINT = re.compile(r"(?<!\d)[._-]|[._-](?!\d)")

_ENGLISH = Stemmer.Stemmer("english", 0)
_RUSSIAN = Stemmer.Stemmer("russian", 0)
_STEMMING = threading.Lock()


def terms(text: str) -> list[str]:
    """A note's terms, in order and with repeats. Stop words stay, for a query that has nothing else."""
    words = text.split()
    # The usual case, in which no Python code runs for a word that has been seen before.
    short = text.isascii() and _is_short(max(words, key=len, default=""))
    return list(chain.from_iterable(map(_cached_terms if short else _word_terms, words)))


def query_terms(query: str) -> list[str]:
    """A query's distinct terms, in order. Stop words count only when there is nothing else."""
    found = dict.fromkeys(term for word in query.split() for term in _split(word, asking=True))
    telling = [term for term in found if term not in _STOP_WORDS]
    return (telling or list(found))[:MAX_QUERY_TERMS]


def telling_words(text: str) -> list[str]:
    """One term for each word that is no stop word, in order. A path or an identifier is one word."""
    found: list[str] = []
    for word in _BETWEEN_WORDS.split(text):
        parts = [term for term in _word_terms(word) if term not in _STOP_WORDS]
        if not word.isascii() and UNSPACED_LETTER.search(word):
            # Nothing marks where such a word ends, so each pair of characters stands for one.
            found += [term for term in parts if len(term) > 1]
        elif parts:
            found.append("".join(parts))
    return found


def _word_terms(word: str) -> tuple[str, ...]:
    return _cached_terms(word) if _is_short(word) else tuple(_split(word))


def _is_short(word: str) -> bool:
    """Caching only short words bounds the caches in bytes. Unspaced text is two terms a character."""
    return len(word) <= (40 if word.isascii() else 16)


@lru_cache(maxsize=32_768)
def _cached_terms(word: str) -> tuple[str, ...]:
    return tuple(_split(word))


@lru_cache(maxsize=8192)
def _cached_parts(name: str) -> tuple[str, ...]:
    return tuple(_whole_and_parts(name))


def _split(word: str, asking: bool = False) -> Iterator[str]:
    if not word.isascii():
        word = _without_accents(word)
    if "'" in word:
        word = _CONTRACTION.sub("", word)
    for token in _TOKEN.finditer(word):
        if token.lastgroup == "name":
            yield from (_cached_parts if _is_short(token[0]) else _whole_and_parts)(token[0])
        elif token.lastgroup == "emoji":
            yield token[0]
        elif asking:
            yield from _pairs_to_find(token[0])
        else:
            yield from _characters_and_pairs(token[0])


def _without_accents(word: str) -> str:
    decomposed = unicodedata.normalize("NFKD", _PILED_MARKS.sub(r"\1 ", word))
    return unicodedata.normalize("NFC", _IGNORED.sub("", decomposed)).translate(_PUNCTUATION)


def _whole_and_parts(name: str, level: int = 0) -> Iterator[str]:
    """The whole is spelled without joints, so that `retry_backoff` is also `retryBackoff`."""
    if name.isalnum() and (level == len(_JOINTS) or name[1:].islower() or name.isdigit()):
        yield _term(name)
        return
    for depth in range(level, len(_JOINTS)):
        parts = [part for part in _JOINTS[depth].split(name) if part.strip("_.-")]
        if not parts:
            return
        if len(parts) > 1:
            yield _term(_SILENT_JOINT.sub("", name))
            for part in parts:
                yield from _whole_and_parts(part, depth + 1)
            return
        name = parts[0]
    yield _term(name)


def _characters_and_pairs(run: str) -> list[str]:
    found = [""] * (2 * len(run) - 1)
    found[::2] = run
    found[1::2] = map(str.__add__, run, run[1:])
    return found


def _pairs_to_find(run: str) -> list[str]:
    if len(run) == 1:
        return [run]
    # A kanji between kana is a word, and the particle after it may differ in the note.
    return [*map(str.__add__, run, run[1:]), *_LONE_HAN.findall(run)]


def _term(word: str) -> str:
    word = word.casefold()
    if not word.isascii():
        word = word.translate(_PLAIN_LETTERS)
    encoded = word.encode()
    if len(encoded) > MAX_TERM_BYTES:
        # The digest keeps apart two long names that start alike.
        digest = hashlib.sha256(encoded).hexdigest()[:16]
        return encoded[: MAX_TERM_BYTES - len(digest)].decode(errors="ignore") + digest
    if word in _STOP_WORDS:
        return word
    with _STEMMING:
        stem: str = (_RUSSIAN if "а" <= word[-1] <= "я" else _ENGLISH).stemWord(word)
    # `willing` must not turn into the stop word `will`, which a query would drop.
    return word if stem in _STOP_WORDS else stem
