about: One reasoning chunk, then silence on an open socket. A correct client has an idle timeout.
reply:
  - think: Hmm
  - wait: forever
