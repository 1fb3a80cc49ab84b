about: Codex calls the tools of a namespace, by full name and by short name.
turns:
  - expect: {user: write a note, tool: goals.create_goal}
    reply:
      call: goals.create_goal
      args: {objective: Leave a note}
  - expect: {result: create_goal, output: Leave a note}
    reply:
      call: exec_command
      args: {cmd: echo Hello from the mock | tee note.txt}
  - expect: {result: exec_command, output: Hello from the mock}
    reply:
      call: update_goal
      args: {status: complete}
  - expect: {result: update_goal, output: '"status":"complete"'}
    reply: I wrote note.txt.
