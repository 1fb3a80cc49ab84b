"""Parsers for the file formats that `import` accepts."""
