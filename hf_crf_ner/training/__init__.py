"""The training recipe, the convex fit and the Trainer."""
