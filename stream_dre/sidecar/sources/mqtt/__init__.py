"""MQTT as a source: the connection, and the way from topics and messages to rows."""
