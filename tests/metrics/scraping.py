from prometheus_client.parser import text_string_to_metric_families


def scrape(collector):
    """Samples by their short name and label values, as Prometheus would read them."""
    return {
        (
            sample.name.removeprefix("stream_dre_"),
            *(sample.labels[key] for key in sorted(sample.labels, key=lambda key: key != "stream")),
        ): sample.value
        for family in text_string_to_metric_families(collector.render().decode())
        for sample in family.samples
    }
