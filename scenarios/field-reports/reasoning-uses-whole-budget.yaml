about: Reasoning uses the whole budget, so content is null. A correct client reports that no answer came.
reply:
  - think: There are several ways to read this question. The first is that
  - finish: length
