"""One stream's source and learner, in a process of their own, and the messages that reach them."""
