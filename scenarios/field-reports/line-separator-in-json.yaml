about: A JSON string holds an unescaped U+2028. A correct client ends lines only at CR and LF.
reply:
  say: ["One line\u2028", "and the next."]
