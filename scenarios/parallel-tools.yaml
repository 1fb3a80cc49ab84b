about: Calls get_weather twice in one turn, then answers once the results come back.
rules:
  - when: {result: true}
    reply: It is 21 °C in Madrid and 4 °C in Oslo.
reply:
  - say: I will check both cities.
  - {call: get_weather, args: {city: Madrid}}
  - {call: get_weather, args: {city: Oslo}}
