"""The parts of scripts/finance_study.py."""
