"""The daily job: a journal of facts, and checkpoints of what was learned from them."""
