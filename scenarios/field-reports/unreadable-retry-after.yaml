about: A 429 whose Retry-After is neither number nor date. A correct client falls back on its own backoff.
reply:
  - error: flood_limit
  - http: {headers: {retry-after: soon}}
