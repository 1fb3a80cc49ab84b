about: Codex runs tools that it has not listed, since it offers tool_search in their place.
any_model: true
turns:
  - expect: {user: write a note, tool: tool_search}
    reply:
      call: goals.create_goal
      args: {objective: Leave a note}
  - expect: {result: goals.create_goal, output: Leave a note}
    reply:
      call: exec_command
      args: {cmd: echo Hello from the mock | tee note.txt}
  - expect: {result: exec_command, output: Hello from the mock}
    reply:
      call: goals.update_goal
      args: {status: complete}
  - expect: {result: goals.update_goal, output: '"status":"complete"'}
    reply: I wrote note.txt.
