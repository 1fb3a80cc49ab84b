"""The control API's handlers. Each takes the server state and the request, and its return type is its schema."""
