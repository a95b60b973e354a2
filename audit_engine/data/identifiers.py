"""Telling which of a table's columns identify people, and which values are safe to print."""

import re
from collections.abc import Sequence

from audit_engine.base.names import plain

_PERSON = (
    "patient|pat|pt|subject|subj|participant|person|individual|anon|anonymi[sz]ed|anonymous|"
    "patienten|paciente|paziente|pacjenta?|pacient|potilas|hasta|пациента?|患者|病人|환자"
)
_NUMBER = (
    "id|uid|identifier|no|nr|num|number|code|key|mrn|nummer|n[uú]mero|codice|c[oó]digo|"
    "identifiant|номер|код|番号|编号|編號|号|번호"
)
_PATIENT_HEADINGS = tuple(
    map(
        re.compile,
        (
            f"(anon\\w*?|pseudo\\w*?)?({_PERSON})s?({_NUMBER})|({_NUMBER})(de|du|del|do)?({_PERSON})"
            "|patient|pat|subject|subj|participant|paciente|paziente|пациент|患者|mrn|pid|u?subjid",
            "pseudonym\\w*|pseudoid|(nhs|chi|hospital|chart|medicalrecord)(no|nr|num|number)",
            "case(id|no|nr|num|number)|rid|eid",
            f"({_PERSON})s?(full)?name",
            "lesionid",
        ),
    )
)
"""Headings without spaces or signs, the surest first."""
DOUBTFUL_RANKS = (1, 2, 3)
"""Those that can also head a site's number, a visit's, or a name that two patients share."""

_ORIGIN = re.compile(
    r"\b(site|hospital|institut\w*|cent(re|er)|clinic|facility|source|origin|data ?set|cohort|"
    r"country|lab(oratory)?|device|scanner|camera|machine|manufacturer|vendor|station)s?(id)?\b"
)
_BODY = re.compile(r"\b(anatom\w*|body|lesion|tumou?r|primary|biopsy)\b")
_PERSONAL = re.compile(
    r"\b(mrn|nhs|ssn|dob|d\.o\.b|born|birth\w*|accession|address|post ?code|zip|phone|e ?mail|"
    r"surname|forename)\b"
    r"|^((patient|subject|first|last|full|family|given) ?)?(name|initials)$"
    r"|^(pt|pat|patient|subject|person|lesion|case|study|series|image|record|chart)"
    r" ?(instance )?(u?id|identifier|no|nr|num|number|code)?\W?$"
)
_ID = re.compile(r"\b(u?u?id|identifier|no|nr|num|number|code|index|key|column \d+|unnamed)\b")
_CATEGORY = re.compile(
    r"\b(sex|gender|age|ethnic\w*|race|skin|fitzpatrick|view|projection|position|laterality|side|"
    r"modality|protocol|stain|locali[sz]ation|location|region|type|subtype|stage|grade|severity|"
    r"density|bi ?rads|quality|smok\w*|ward|department|setting|batch|split|fold|year|month|"
    r"size|diameter|thickness|width|height|weight|bmi|dose|exposure|kvp)s?\b"
)
_HARMLESS_VALUE = re.compile(
    r"[-+−]?\d\d?([.,]\d+)?|\w|[ivx]{1,4}|(19|20)\d\d( \d\d)?|yes|no|true|false|(fe)?male|wom[ae]n|"
    r"m[ae]n|left|right|both|pa|ap|cc|mlo|lateral|frontal|low|medium|high|mild|moderate|severe|"
    r"present|absent|positive|negative|unknown|other|none|train|val|test"
)
_FEWEST_IDS, _MOST_ROWS_FOR_AN_ID = 8, 30


def patient_rank(heading: str) -> int | None:
    """Return how surely a heading names the patient, from 0 for the surest. None if it does not."""
    key = re.sub(r"\W", "", plain(heading))
    return next((at for at, kind in enumerate(_PATIENT_HEADINGS) if kind.fullmatch(key)), None)


def could_be_patients(cells: Sequence[str]) -> bool:
    """Return whether there are enough values. Three for a thousand rows are sites, not patients."""
    recorded = [cell for cell in cells if cell]
    return len(recorded) <= _MOST_ROWS_FOR_AN_ID * len(set(recorded))


def holds_repeated_ids(heading: str, cells: Sequence[str]) -> bool:
    """Return whether a column's values look like ids that each belong to a few rows.

    A bare number could be a measurement, so it must be long, or its heading must call it an id.
    """
    recorded = [cell for cell in cells if cell]
    values = set(recorded)
    repeated = len(values) < len(recorded) and could_be_patients(recorded)
    if len(values) < _FEWEST_IDS or not repeated or is_origin(heading) or is_category(heading):
        return False
    number = r"\d{3,}" if names_an_id(heading) else r"0\d{2,}|(?!(19|20)\d\d[01]\d[0-3]\d$)\d{6,}"
    pattern = re.compile(rf"[^\W\d_]{{1,8}}[-_ ]?\d{{3,}}\w?|{number}|[0-9a-f-]{{16,}}")
    return sum(bool(pattern.fullmatch(value)) for value in values) >= 0.9 * len(values)


def is_personal(heading: str) -> bool:
    """Return whether a heading says that its column identifies people or images."""
    return patient_rank(heading) is not None or bool(_PERSONAL.search(_words(heading)))


def names_an_id(heading: str) -> bool:
    return bool(_ID.search(_words(heading)))


def is_origin(heading: str) -> bool:
    """Return whether a heading names a site or a device. The site of a lesion is neither."""
    return bool(_ORIGIN.search(_words(heading))) and not _BODY.search(_words(heading))


def is_category(heading: str) -> bool:
    """Return whether a heading is known to name a harmless category or measurement."""
    return bool(_ORIGIN.search(_words(heading)) or _CATEGORY.search(_words(heading)))


def is_harmless(value: str) -> bool:
    """Return whether a value could identify nobody under any heading, as "female" or "3"."""
    return bool(_HARMLESS_VALUE.fullmatch(plain(value)))


def _words(heading: str) -> str:
    """Split a heading into plain words. DICOM's, such as ManufacturerModelName, run together."""
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))
