about: Starts to answer, then goes silent on an open connection until the client gives up.
reply:
  - say: Let me think about
  - wait: forever
