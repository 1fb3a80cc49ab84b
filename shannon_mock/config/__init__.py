"""Settings, the config file's schema, and the loader."""
