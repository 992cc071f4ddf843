"""What to train when the user does not say: one recipe for all tables, on standardised arrays."""
