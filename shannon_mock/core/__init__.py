"""Format-independent types and utilities that every other package uses."""
