"""Which release serves which model, from what releases declare and what was measured."""
