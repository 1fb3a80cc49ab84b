"""ASGI dispatch, uvicorn, TLS and hot reload."""
