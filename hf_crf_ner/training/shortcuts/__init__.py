"""Ways to train on a transformer in less time. None of them outlasts the run."""
