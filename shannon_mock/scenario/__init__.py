"""Scenarios: their schema, loading, matching and evaluation. This package is format-independent."""
