"""Generation of values that satisfy a JSON Schema."""
