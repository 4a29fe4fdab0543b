"""Turns a file's bytes into text with LF line ends, and refuses to guess where they could mean two things."""

import codecs
import re

from tenants.errors import Invalid

# The UTF-32 LE mark starts with the UTF-16 LE one, so the order matters.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_SAMPLE = 8192
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")
_LAYOUT = re.compile("[ \n\r#]")

# Nearly any bytes decode as Windows-1252. These are what other encodings look like when they do.
_MISREAD = re.compile(
    "[^\x00-\x7f\xa0«»‘’“”„…–—•·]{4}"  # a word in another script
    "|[A-Za-z][¡-¦¨©ª¬¯±¹³µ¶¸¼-¿ƒ†‡ˆ‰˜][a-z]|[A-Za-z][‚„]"  # a symbol inside a word
    "|[a-z][À-ÖØ-ÞŠŒŽŸ]"  # a capital inside a word
    "|[ÂÃ][\xa0-¿€‚-„†-•ŒœŠšŽžŸƒˆ˜™]|â€|ðŸ"  # UTF-8, mixed with something else
)
_SAVE_AS_UTF8 = "Save it as UTF-8 and import it again."


def decode(data: bytes, name: str) -> str:
    text = _characters(data, name)
    sample = text[:_SAMPLE]
    if "\x00" in text or len(_CONTROL.findall(sample)) > len(sample) // 20 + 1:
        raise _binary(name)
    # Editors double the mark, and DOS tools end a file with Ctrl-Z.
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _characters(data: bytes, name: str) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            try:
                return data.decode(encoding)
            except UnicodeDecodeError as error:
                raise Invalid(
                    f"{name} is marked as {encoding.upper()}, but byte {error.start} is not. {_SAVE_AS_UTF8}"
                ) from None
    if b"\x00" in data:
        return _wide(data, name)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        return _western(data, name, error.start)


def _wide(data: bytes, name: str) -> str:
    """UTF-16 or UTF-32 with no mark. Read the wrong way round, text has next to no ASCII."""
    readings = []
    for encoding in _WIDE:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        sample = text[:_SAMPLE]
        layout, plain = len(_LAYOUT.findall(sample)), len(sample.encode("ascii", "ignore"))
        # Narrow text with a stray NUL also decodes, to ideographs with hardly a space or line end.
        if not _CONTROL.search(sample) and (layout > len(sample) // 200 or plain > len(sample) // 2):
            readings.append(((layout, plain), text))
    if not readings or _is_narrow(data[:_SAMPLE]):
        raise _binary(name)
    return max(readings)[1]


def _is_narrow(sample: bytes) -> bool:
    """Wide text has a NUL beside each space, line end and lower-case letter, and narrow text a stray one."""
    is_utf8 = "\ufffd" not in sample.decode(errors="replace")[:-1]
    if is_utf8 and sample.count(b" ") + sample.count(b"\n") > 2 * sample.count(0):
        return True
    return len(re.findall(rb"[a-z ]", sample)) > len(sample) * 2 // 3


def _western(data: bytes, name: str, first_fault: int) -> str:
    text = data.decode("cp1252", "replace")
    if len(_CONTROL.findall(text[:_SAMPLE])) > 1:
        raise _binary(name)
    if "\ufffd" in text or _MISREAD.search(text):
        line = len(data[: first_fault + 1].splitlines())
        raise Invalid(
            f"{name} is not UTF-8 (see line {line}), and its encoding is ambiguous. {_SAVE_AS_UTF8}"
        )
    return text


def _binary(name: str) -> Invalid:
    return Invalid(
        f"{name} is binary, or holds NUL bytes. Save its text as markdown in UTF-8, or leave it out."
    )
