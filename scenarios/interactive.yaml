about: Holds every request until you type its reply in the inspector, or release it through the control API.
reply:
  hold: interactive
