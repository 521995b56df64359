"""The experiment behind `hf-crf-ner compare`."""
