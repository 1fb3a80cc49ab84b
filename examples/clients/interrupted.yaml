about: The stream breaks halfway, and the coding tool's own retry gets the whole answer.
rules:
  # A request for a title repeats the prompt, but offers no tools.
  - when: {tool: false}
    reply: {fake: {words: 4}}
attempts:
  - - say: The first half of the answer is
    - error: overloaded
  - The whole answer.
