"""Readers that turn a value, in any notation, into JSON text as it comes."""
