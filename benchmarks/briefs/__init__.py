"""The reports of audits with known answers, held to the limits on length, words and names."""
