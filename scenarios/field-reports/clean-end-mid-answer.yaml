about: The stream ends cleanly mid-answer, with no finish reason. A correct client reports an unfinished reply.
reply:
  - say: The three steps are, first,
  - drop: close
