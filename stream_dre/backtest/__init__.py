"""Score the pages on past data against the incidents that are known to have happened."""

from stream_dre.backtest.frames import score
from stream_dre.backtest.scorecard import Miss, Score, Scorecard
from stream_dre.backtest.tickets import Ticket

__all__ = ["Miss", "Score", "Scorecard", "Ticket", "score"]
