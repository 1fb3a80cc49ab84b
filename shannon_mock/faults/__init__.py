"""Named faults: changes that are laid over the reply that would have played."""
