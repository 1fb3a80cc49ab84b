about: Always the same short greeting.
reply: Hello! This is a scripted reply from shannon-mock.
