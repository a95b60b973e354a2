"""One file for each thing that is asked of CueCheck beyond a single audit."""
