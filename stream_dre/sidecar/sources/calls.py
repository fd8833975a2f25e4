"""Asks Prometheus from time to time who calls whom."""

from stream_dre._durations import MINUTE
from stream_dre.fleet import Calls
from stream_dre.readers import InputError
from stream_dre.readers.prometheus.client import Refused, Unavailable
from stream_dre.sidecar.calls import ask_for_calls
from stream_dre.sidecar.notices import notice
from stream_dre.sidecar.sources.prometheus import connect
from stream_dre.sidecar.sources.source import Source

_PAUSE = 5 * MINUTE


class CallsPoller(Source):
    def read(self) -> None:
        settings, has_read = self.dispatcher.settings, False
        while not self.stopping.is_set():
            try:
                pairs = ask_for_calls(connect(settings)[0], settings.calls or "")
            except (InputError, Unavailable) as error:
                # A mistake in new settings should be seen at once. Later, the last answer serves.
                if isinstance(error, Refused) and not has_read:
                    raise
                notice("calls", "%s; trying again", error)
            else:
                self.dispatcher.pager.situations.calls, has_read = Calls(pairs), True
            self.stopping.wait(_PAUSE)
