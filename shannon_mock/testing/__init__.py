"""The Python API: `MockServer` and `create_app`."""
