about: On Responses, the error event has only nested fields. A correct client still shows its message.
reply:
  - say: ""
  - error: context_length
  - patch: {event: error, delete: [code, message, param]}
  - omit: [response.failed]
