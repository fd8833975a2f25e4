"""Where rows come from, other than HTTP: pipes, growing files, MQTT and Prometheus."""
