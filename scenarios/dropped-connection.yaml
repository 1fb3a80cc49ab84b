about: Starts to answer, then resets the TCP connection.
reply:
  - say: The first half of the answer is
  - drop: reset
