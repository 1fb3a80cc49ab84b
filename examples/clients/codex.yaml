about: Codex writes note.txt with its shell tool and reports the result.
rules:
  # A request for a title repeats the prompt, but offers no tools.
  - when: {tool: false}
    reply: {fake: {words: 4}}
turns:
  - expect: {user: write a note, tool: exec_command}
    reply:
      call: exec_command
      args: {cmd: echo Hello from the mock | tee note.txt}
  - expect: {result: exec_command, output: Hello from the mock}
    reply: I wrote note.txt.
