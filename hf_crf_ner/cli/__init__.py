"""The `hf-crf-ner` command: argument parsing and printing only."""
