about: On Chat, a chunk with no choices holds an error. A correct client raises it, and does not take it for usage.
reply:
  - say: The answer is
  - error: server_error
    message: The upstream model failed
  - patch:
      event: error
      set: {id: chatcmpl-0, object: chat.completion.chunk, choices: []}
