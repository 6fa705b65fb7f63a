"""Text as LaTeX that needs no package, and is never read as markup."""

import functools
import re
import unicodedata
from typing import Any

from probreg.output.text import SUPERSCRIPTS


def _in_t1(code: str) -> str:
    """LaTeX knows the T1 encoding without fontenc, but has these signs only while it is chosen."""
    return rf"{{\fontencoding{{T1}}\selectfont{code}}}"


def _struck(letter: str, height: float, start: float) -> str:
    return rf"\mbox{{\rlap{{\kern{start}em\rule[{height}ex]{{.3em}}{{.04em}}}}{letter}}}"


_T1_ONLY = {
    "Ð": "DH", "ð": "dh", "Þ": "TH", "þ": "th", "Đ": "DJ", "đ": "dj", "Ŋ": "NG", "ŋ": "ng",
    "«": "guillemotleft", "»": "guillemotright", "„": "quotedblbase",
    "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}": "guilsinglleft",
    "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}": "guilsinglright",
    "\N{SINGLE LOW-9 QUOTATION MARK}": "quotesinglbase",
}  # fmt: skip

# Where pylatexenc has no code, another sign's, or one that needs a package.
_SIGNS = {
    **{sign: _in_t1(f"\\{name}") for sign, name in _T1_ONLY.items()},
    **{sign: rf"\textsuperscript{{{n}}}" for n, sign in enumerate(SUPERSCRIPTS)},
    # The default font has other signs in these places, and babel makes a command of ".
    "|": r"{\textbar}",
    "`": r"{\textasciigrave}",
    '"': r'\texttt{\string"}',
    "Ħ": _struck("H", 1.15, 0.22),
    "ħ": _struck("h", 1.2, 0.02),
    "Ŧ": _struck("T", 0.7, 0.21),
    "ŧ": _struck("t", 0.5, 0.02),
    "Ŀ": r"L\llap{\textperiodcentered}",
    "ŀ": r"l{\textperiodcentered}",
    "ŉ": "'n",
    "\N{LATIN SMALL LETTER LONG S}": "s",
    "ẞ": "SS",
    "\N{CEDILLA}": r"\c{ }",
    "ɛ": r"\ensuremath{\varepsilon}",
    "\N{MODIFIER LETTER TURNED COMMA}": r"{\textquoteleft}",
    "\N{NON-BREAKING HYPHEN}": r"\mbox{-}",
    "∅": r"\ensuremath{\emptyset}",
    **dict.fromkeys("≦⩽", r"\ensuremath{\leq}"),
    **dict.fromkeys("≧⩾", r"\ensuremath{\geq}"),
}

# Each accent's command in text, and in mathematics, which alone can put one above another.
_ABOVE = {
    "\u0300": ("`", "grave"), "\u0301": ("'", "acute"), "\u0302": ("^", "hat"),
    "\u0303": ("~", "tilde"), "\u0304": ("=", "bar"), "\u0306": ("u", "breve"),
    "\u0307": (".", "dot"), "\u0308": ('"', "ddot"), "\u030a": ("r", "mathring"),
    "\u030b": ("H", "ddot"), "\u030c": ("v", "check"), "\u0342": ("~", "tilde"),
}  # fmt: skip
_OTHER_MARKS = {
    "\N{COMBINING DOT BELOW}": r"\d{%s}",
    "\N{COMBINING CEDILLA}": r"\c{%s}",
    "\N{COMBINING COMMA BELOW}": r"\textcommabelow{%s}",
    "\N{COMBINING MACRON BELOW}": r"\b{%s}",
    "\N{COMBINING OGONEK}": _in_t1(r"\k{%s}"),
    "\N{COMBINING HORN}": r"\mbox{%s\kern-.15em\lower.2ex\hbox{'}\kern-.08em}",
    "\N{COMBINING HOOK ABOVE}": r"\ensuremath{\mathop{\mbox{%s}}\limits^{\smash{,}}}",
}
_DOTLESS = {"i": r"\i", "j": r"\j"}
_LETTER_AND_MARKS = re.compile(r".[\u0300-\u036f]*", re.DOTALL)


def escaped(text: str) -> str:
    code = "".join(map(_sign, _LETTER_AND_MARKS.findall(unicodedata.normalize("NFC", text))))
    return re.sub(r"([-,'])(?=\1)", r"\1{}", code)  # two would make a dash or a quotation mark


def _sign(sign: str) -> str:
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    is_known = all(mark in _ABOVE or mark in _OTHER_MARKS for mark in marks)
    if marks and is_known and unicodedata.name(letter, "").startswith(("LATIN", "GREEK")):
        return _accented(letter, marks)
    if unicodedata.decomposition(sign[0]).startswith("<fraction>"):
        top, _, bottom = unicodedata.normalize("NFKC", sign).partition("\N{FRACTION SLASH}")
        return rf"\ensuremath{{\frac{{{top}}}{{{bottom}}}}}"
    return _SIGNS.get(sign) or str(_encoder().unicode_to_latex(sign))


def _accented(letter: str, marks: list[str]) -> str:
    is_covered = any(
        unicodedata.combining(mark) == unicodedata.combining("\u0301") for mark in marks
    )
    code = _DOTLESS[letter] if is_covered and letter in _DOTLESS else _sign(letter)
    is_bare = "ensuremath" not in code
    # An accent of text can sit only on a bare letter, so those go first.
    for mark in sorted(marks, key=lambda mark: mark not in _ABOVE):
        if mark in _ABOVE:
            in_text, in_maths = _ABOVE[mark]
            stacked = rf"\ensuremath{{\{in_maths}{{\mbox{{{code}}}}}}}"
            code = rf"\{in_text}{{{code.strip('{}')}}}" if is_bare else stacked
        else:
            code = _OTHER_MARKS[mark] % code
        is_bare = False
    return code


@functools.cache
def _encoder() -> Any:
    from pylatexenc.latexencode import UnicodeToLatexEncoder

    return UnicodeToLatexEncoder(unknown_char_warning=False)
