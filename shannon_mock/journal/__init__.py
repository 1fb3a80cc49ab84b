"""The record of requests and responses."""
