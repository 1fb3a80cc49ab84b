about: The real flood check refuses every request at once, with Retry-After 60.
account: {flood_limit: 0}
reply: The flood limit has been lifted.
