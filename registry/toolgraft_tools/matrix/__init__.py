"""Which release supports which model, based on what releases declare and what was measured."""
