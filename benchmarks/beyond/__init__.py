"""How well the checks beyond painted regions do where the answer is known."""
