about: Lines end in CRLF, with no space after the colon. Both are valid SSE, so a correct client reads it all.
reply:
  - say: Every event of this stream is valid.
  - wire: {newline: crlf, space: false}
