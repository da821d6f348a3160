"""The numbers that countries give their people, confirmed by python-stdnum's checks."""

import importlib
import re
from collections.abc import Sequence
from functools import partial

from tailgate.outputs.personal.tables import is_labelled
from tailgate.outputs.personal.tokens import END, LAST, Searches, Spans, label

# For each country: stdnum's module, the form that counts alone, and the initials after which any form counts.
# A form counts alone only if it has letters, groups of its own, or a check that few other numbers pass.
COUNTRIES = {
    "AU": [("au.tfn", "", "TFN")],
    "BE": [("be.nn", r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", "NISS|INSZ")],
    "BR": [("br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d", "CPF")],
    "CA": [],  # the kind `sin`
    "CH": [("ch.ssn", r"756\.?\d{4}\.?\d{4}\.?\d\d", "AHV|AVS")],
    "CN": [("cn.ric", r"\d{17}[\dXx]", "RIC")],
    "DE": [("de.idnr", r"\d\d ?\d{3} ?\d{3} ?\d{3}", "IdNr|TIN")],
    "ES": [
        ("es.dni", r"\d\d\.?\d{3}\.?\d{3}[- ]?[A-Z]", "DNI|NIF"),
        ("es.nie", r"[XYZ]-?\d{7}-?[A-Z]", "NIE"),
    ],
    "FR": [("fr.nir", r"[12] ?\d\d ?[01]\d ?\d[\dAB] ?\d{3} ?\d{3} ?\d\d", "NIR|INSEE")],
    "GB": [
        ("gb.nhs", r"\d{3} \d{3} \d{4}", "NHS"),
        ("gb.utr", "", "UTR"),
        ("", r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] ?\d\d ?\d\d ?\d\d ?[A-D]", "NINO"),  # has no check digit
    ],
    "IN": [
        ("in_.aadhaar", r"\d{4}[- ]\d{4}[- ]\d{4}", "UID|Aadhaa?r"),
        ("in_.pan", r"[A-Z]{5}\d{4}[A-Z]", "PAN"),
    ],
    "IT": [("it.codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]", "CF")],
    "JP": [("jp.in_", "", "My Number")],
    "KR": [("kr.rrn", r"\d{6}-\d{7}", "RRN")],
    "MX": [("mx.curp", r"[A-Z]{4}\d{6}[A-Z]{6}[A-Z\d]\d", "CURP")],
    "NL": [("nl.bsn", "", "BSN")],
    "PL": [("pl.pesel", "", "PESEL")],
    "SE": [("se.personnummer", r"\d{6,8}-\d{4}", "Personnummer")],
    "US": [],  # the kind `us_ssn`
}
_WORDS = (
    "(?:national|tax|personal|resident).?(?:id|insurance|file)|identity|identifikationsnummer|steuer.?id"
    "|s[eé]curit[eé].?sociale|social.?security|aadhaa?r|codice.?fiscale|身份证|マイナンバー|आधार"
)
_ANY_FORM = r"\d{9,18}(?=\.0(?![-.]?\d))|\d(?:[-. ]?\d){7,17}|[A-Za-z]?\d{7,8}[A-Za-z]"


def searches(regions: Sequence[str]) -> Searches:
    forms: list[tuple[str, re.Pattern[str], re.Pattern[str] | None]] = []
    for module, alone, initials in (scheme for region in regions for scheme in COUNTRIES.get(region, [])):
        if alone:
            forms.append((module, _whole(alone), None))
        if module:
            forms.append((module, _whole(_ANY_FORM), label(initials, _WORDS)))
    return {r"\d(?:[-. ]?\d){5}|[A-Z]{5}\d{4}|[A-Z]{6}\d\d[A-Z]\d": partial(_find, forms)} if forms else {}


def _find(forms: list[tuple[str, re.Pattern[str], re.Pattern[str] | None]], text: str) -> Spans:
    for module, form, lead in forms:
        for match in form.finditer(text):
            if _is_valid(module, match[0]) and (lead is None or is_labelled(lead, text, match.start())):
                yield match.span()


def _whole(form: str) -> re.Pattern[str]:
    """The form as a token of its own, and not in a row of more digits."""
    return re.compile(
        rf"(?<![A-Za-z0-9])(?<!\d[-.])(?<!\d{{4}} )(?:{form}){END}{LAST}(?! \d{{4}}(?![-/\d]))", re.ASCII
    )


def _is_valid(module: str, number: str) -> bool:
    check = module and importlib.import_module(f"stdnum.{module}")
    try:
        return not check or bool(check.is_valid(number) or check.is_valid(re.sub("[-. ]", "", number)))
    except KeyError:  # a Chinese number with the right check digit and date, from a county that stdnum lacks
        return True
