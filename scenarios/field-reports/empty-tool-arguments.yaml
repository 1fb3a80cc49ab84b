about: A tool call's arguments are the empty string. A correct client runs it with no arguments.
rules:
  - when: {result: true}
    reply: It is noon.
reply:
  call: get_time
  args: ""
