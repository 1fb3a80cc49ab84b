about: Enough credit for three requests to shannon-3 at the default max_tokens; then only smaller budgets fit.
# A request reserves 4,096 tokens, $0.0137, and each reply below is charged $0.0134.
account: {credit: 0.05}
reply:
  - say: This reply was expensive. Your balance is running low.
  - usage: {input: 3988, output: 12}
