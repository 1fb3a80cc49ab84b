about: One event is larger than 64 KiB. A correct client has no such limit on a line.
reply:
  # With no space in it, the repeated text is one word, and so one chunk.
  - say: "0123456789"
    repeat: 7000
  # With finish, the reply is not cut at the output budget.
  - finish: stop
