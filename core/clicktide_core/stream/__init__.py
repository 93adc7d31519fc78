"""The three stages that events pass through: intake, shard and learner.

The rules that they keep:

- A stage is a deterministic function of its state and its inbox. It takes one message at a time,
  returns its outputs, and sees no wall clock except as written in a message.
- `snapshot` copies its state, and a stage that `restore`s it goes on exactly as the first would.
- Counts do not depend on the order of arrival or on where batches begin and end.
"""
