about: A healthy stream that lasts twelve minutes. A correct client times out on silence, not on the total.
pace: {rate: 5}
reply:
  - say: "Still working on it. "
    repeat: 690
  - finish: stop
