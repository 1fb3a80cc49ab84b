about: On Chat, a 200 whose JSON has no choices. A correct client reports a bad reply and does not crash.
reply:
  - say: This text never arrives.
  - wire: {stream: false}
  - patch: {event: body, delete: [choices]}
