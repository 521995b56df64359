"""All that a saved model needs to predict.

transformers copies these files beside each checkpoint and follows only `from .sibling import
name`, so the package stays flat and uses no other form of relative import.
"""
