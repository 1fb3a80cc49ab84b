about: A second before the first token, then ten tokens a second.
pace: {first: 1s, rate: 10, jitter: 0.2}
reply: This reply takes its time, one word after another.
