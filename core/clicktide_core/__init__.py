"""Algorithms and state machines: arrays in, arrays out, with no I/O, clock or Kafka."""
