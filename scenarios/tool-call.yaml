about: A whole tool loop. Calls get_weather, then answers once its result comes back.
# Rules look only at what came since the last assistant turn, so this works after any history.
rules:
  - when: {result: true}
    reply: It is 21 °C and sunny in Madrid.
reply:
  call: get_weather
  args: {city: Madrid}
