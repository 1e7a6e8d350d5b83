"""The parts of bench/stress.py."""
