about: A tool call, then an answer with non-ASCII text.
turns:
  - reply: {call: get_weather, args: {city: Zürich}}
  - reply: It is 21 °C in Zürich, and very very sunny.
