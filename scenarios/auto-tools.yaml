about: As auto, but calls the offered tool that best fits the prompt, then answers from its result.
reply:
  fake: {tools: all}
