about: Reasoning first, then the answer.
reply:
  - think: 17 times 20 is 340, and 17 times 3 is 51. Together that makes 391.
  - say: 17 times 23 is 391.
