about: The default. Made-up prose, or JSON that fits the requested schema; a tool call only if one is forced.
reply:
  fake: {}
