about: One request at a time, a second each. Parallel requests wait in the queue and none is refused.
account: {parallel: 1}
reply:
  - wait: 1s
  - say: Thank you for waiting.
