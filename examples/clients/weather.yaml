about: Calls get_weather, checks what the tool returned, then answers.
turns:
  - expect: {user: weather, tool: get_weather}
    reply:
      - think: This needs live data.
      - call: get_weather
        args: {city: Madrid}
  - expect: {result: get_weather, output: 21 °C in Madrid}
    reply: It is 21 °C and sunny in Madrid.
