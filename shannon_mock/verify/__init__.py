"""`verify`: compares a real server with the mock."""
