about: A stream arrives though stream was false. A correct client checks the content type before it parses.
reply:
  - say: You did not ask for a stream.
  - wire: {stream: true}
