"""One file per question. An analysis asks for edits and receives predictions."""
