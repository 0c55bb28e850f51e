"""Who writes and answers: a local model, a chat server or a function, each behind one cache."""
