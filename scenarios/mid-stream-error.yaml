about: Starts to answer, then fails. A stream gets an error frame after its 200; a plain request gets a 503.
reply:
  - say: The first half of the answer is
  - error: overloaded
