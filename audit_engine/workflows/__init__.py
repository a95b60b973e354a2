"""One file or folder for each thing that is asked of CueCheck: audit, compare, repair and so on."""
