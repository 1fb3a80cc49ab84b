about: Codex in code mode, where a custom tool runs JavaScript that calls the other tools, writes note.txt.
any_model: true
turns:
  - expect: {user: write a note, tool: exec}
    reply:
      call: exec
      args: |
        const { output } = await tools.exec_command({ cmd: "echo Hello from the mock | tee note.txt" });
        text(output);
  - expect: {result: exec, output: Hello from the mock}
    reply: I wrote note.txt.
