about: Tool arguments stop mid-JSON, with finish reason length. A correct client does not run the call.
reply:
  - call: write_file
    args: '{"path": "notes.txt", "content": "The first li'
  - finish: length
