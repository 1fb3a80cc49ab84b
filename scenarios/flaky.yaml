about: Fails twice, then succeeds when the same messages come a third time.
attempts:
  - error: overloaded
  - error: server_error
  - It worked on the third attempt.
