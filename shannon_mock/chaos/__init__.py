"""Runs a client once for each named fault, and judges how it responds."""
