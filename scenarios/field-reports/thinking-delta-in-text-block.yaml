about: On Messages, a thinking delta comes inside a text block. A correct client finishes the turn.
reply:
  - say: ["The answer", " (let me check)", " is 42."]
  - patch:
      event: content_block_delta
      nth: 1
      set:
        delta: {type: thinking_delta, thinking: Let me check.}
