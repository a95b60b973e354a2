"""The words that a committee does not know, and so must not meet in the brief."""

import re

OWN_WORDS = re.compile(
    r"ablat|\bsham|convict|standard point|as given|\bcues?\b|\bmask|reversed|proposal|\bAUC|"
    r"balanced accuracy|preprocess",
    re.IGNORECASE,
)
