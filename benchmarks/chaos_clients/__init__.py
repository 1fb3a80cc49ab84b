"""Clients for measuring `chaos`: three correct ones, and their single-bug variants."""
