"""Unscripted tool use: selects a tool for a prompt, fills its arguments, and answers from its result."""
