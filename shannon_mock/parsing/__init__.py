"""Parsing and validation of YAML, JSON and Python values, preserving source text and locations."""
