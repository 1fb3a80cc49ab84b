"""Server state and request handling, independent of any HTTP server."""
