"""`python -m hf_crf_ner`, the same as `hf-crf-ner`."""

import sys

from .cli.main import main

sys.exit(main())
