"""Validators for scenario files."""
