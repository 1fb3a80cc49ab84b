about: For demos. Paced like a real model, with thinking and Markdown, and never an error.
pace: {first: 400ms, rate: 70, jitter: 0.3}
account: {quota: unlimited, credit: unlimited, flood_limit: unlimited}
any_model: true
reply:
  fake: {words: 160}
