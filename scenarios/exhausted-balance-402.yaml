about: An empty balance as the provider's older service reported it, with 402 in place of 429.
reply:
  error: quota_exceeded
  status: 402
