"""Parsers of sample logs, bags and pasted weights."""
