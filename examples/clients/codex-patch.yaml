about: Codex writes note.txt with apply_patch, a custom tool, which takes text and not JSON.
any_model: true
turns:
  - expect: {user: write a note, tool: apply_patch}
    reply:
      call: apply_patch
      args: |
        *** Begin Patch
        *** Add File: note.txt
        +Hello from the mock
        *** End Patch
  - expect: {result: apply_patch, output: A note.txt}
    reply: I wrote note.txt.
