about: opencode writes note.txt and reports the result.
rules:
  # A request for a title repeats the prompt, but offers no tools.
  - when: {tool: false}
    reply: {fake: {words: 4}}
turns:
  - expect: {user: write a note, tool: write}
    reply:
      - think: One file is enough.
      - call: write
        args: {filePath: note.txt, content: "Hello from the mock\n"}
  - expect: {result: write, output: successfully}
    reply: I wrote note.txt.
