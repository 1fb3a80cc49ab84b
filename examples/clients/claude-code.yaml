about: Claude Code writes note.txt and reports the result.
rules:
  # A request for a title repeats the prompt, but offers no tools.
  - when: {tool: false}
    reply: {fake: {words: 4}}
turns:
  - expect: {user: write a note, tool: Write}
    reply:
      - think: One file is enough.
      - call: Write
        args: {file_path: note.txt, content: "Hello from the mock\n"}
  - expect: {result: Write, output: created successfully}
    reply: I wrote note.txt.
