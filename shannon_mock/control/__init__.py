"""The control API and the inspector page, served under `/_mock/`."""
