"""Help with marking: proposed masks, suspects for a user who has none, and the live what-if."""
