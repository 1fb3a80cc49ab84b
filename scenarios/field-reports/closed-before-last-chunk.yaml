about: The socket closes before the last HTTP chunk. A correct client catches the transport error.
reply:
  - say: The three steps are, first,
  - drop: abort
