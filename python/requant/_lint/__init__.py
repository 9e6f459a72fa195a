"""`lint`: finds the faults of a model that show without data."""
