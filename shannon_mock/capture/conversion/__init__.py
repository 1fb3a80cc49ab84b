"""Conversion of captured traffic to scenario steps."""
