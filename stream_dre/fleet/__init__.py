"""Many streams together: one page for one problem, a budget of pages, and replicas."""

from stream_dre.fleet.calls import Calls
from stream_dre.fleet.following import event_of, incident_events
from stream_dre.fleet.grouping import Situations
from stream_dre.fleet.peers import Peers
from stream_dre.fleet.situation import Member, Situation, SituationEvent

__all__ = [
    "Calls",
    "Member",
    "Peers",
    "Situation",
    "SituationEvent",
    "Situations",
    "event_of",
    "incident_events",
]
