import pytest

from tenants.errors import Invalid
from tenants.importers.decoding import decode


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize(
    "text", ["Hello", "# Café 🚀\n", "# 一覧\n\n乗客名簿は出航前に送信する\n", "Привет, мир\n"]
)
def test_unicode_is_read_with_or_without_a_mark(text, encoding, mark):
    assert decode((mark + text).encode(encoding), "a.md") == text


@pytest.mark.parametrize(
    "text", ["„Größe“ – 5 €", "«\xa0été\xa0»", "¿Qué? Ação, 20 °C, 3 m²", "It’s “fine”…"]
)
def test_western_text_in_windows_1252_is_read(text):
    assert decode(text.encode("cp1252"), "a.md") == text


@pytest.mark.parametrize(
    "data",
    [
        "Привет, мир".encode("cp1251"),
        "乗客名簿を送信".encode("shift_jis"),
        "乘客名单".encode("gbk"),
        "Usługa działa".encode("cp1250"),
        "Café, don’t".encode("mac_roman"),
        "Café noir".encode("cp437"),
        "Café ".encode() + "Café".encode("cp1252"),
    ],
)
def test_other_encodings_are_not_guessed(data):
    with pytest.raises(Invalid, match=r"line 2.*ambiguous.*Save it as UTF-8"):
        decode(b"# Title\n" + data, "a.md")


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        bytes(64),
        bytes(range(1, 256)),
        b"some \0 text here",
        b"# Title\n\nTEXT\0\n\n",
        b"---\nID: 2026-03-14\nTAGS:\n  - CI\n---\nSEE [[PR 12]] #OPS\0\n",
        b"---\nID: 2026-03-14\nTAGS:\n  - CI\n---\nSEE [[PR 123]] #OPS\0\n",
    ],
)
def test_binary_data_is_refused(data):
    with pytest.raises(Invalid, match="binary"):
        decode(data, "a.md")


def test_a_file_that_belies_its_mark_is_refused():
    with pytest.raises(Invalid, match="marked as UTF-16-LE"):
        decode(b"\xff\xfea\0b", "a.md")
