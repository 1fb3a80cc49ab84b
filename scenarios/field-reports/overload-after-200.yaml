about: An overload event follows the 200. A correct client treats it as it treats an overload status.
reply:
  - say: ""
  - error: overloaded
