"""Accounts, with their ledgers, rate limiters and concurrency limiters. This package is independent of HTTP."""
