about: The balance is empty, so the real balance check refuses. Top the account up and it answers.
account: {credit: 0}
reply: Thanks for topping up.
