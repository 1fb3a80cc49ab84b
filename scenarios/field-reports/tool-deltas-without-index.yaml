about: On Chat, tool-call deltas have no index. A correct client joins them in order.
rules:
  - when: {result: true}
    reply: It is 21 °C in Madrid.
reply:
  - call: get_weather
    args: ['{"city"', ': "Mad', 'rid"}']
  - patch: {event: tool_call, delete: [choices.0.delta.tool_calls.*.index]}
