"""Run a `Monitor` for each key of a Spark DataFrame, streaming or static."""

try:
    from stream_dre.spark.listener import totals
    from stream_dre.spark.query import watch
    from stream_dre.spark.situations import group
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"stream_dre.spark needs {error.name}: install stream-dre with its `spark` extra"
    ) from error

__all__ = ["group", "totals", "watch"]
