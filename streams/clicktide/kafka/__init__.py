"""The stages on Kafka: Faust runs the agents and the group, and the host owns every commit."""
