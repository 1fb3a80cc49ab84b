"""Conversion of captured traffic to scenario files, for `record`, `import` and the journal export."""
