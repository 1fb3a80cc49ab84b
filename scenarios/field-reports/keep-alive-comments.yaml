about: Comment lines keep the stream alive while the model waits. A correct client skips them.
reply:
  - raw: ": keep-alive\n\n"
  - wait: 200ms
  - raw: ": keep-alive\n\n"
  - wait: 200ms
  - say: Sorry for the wait.
