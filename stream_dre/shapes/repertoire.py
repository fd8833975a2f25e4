"""The shapes that one waveform has had, and whether its present one is known."""

from collections.abc import Sequence

import numpy as np

from stream_dre._numerics.records import Floats
from stream_dre._stream import State
from stream_dre.shapes.comparison import PRESENT, Comparison, Difference, Specimen
from stream_dre.shapes.kernels.state import WINDOW

SHORTEST_SPECIMEN = PRESENT * 3 // 2
MOST_LEARNT, MOST_OF_INCIDENTS, MOST_OF_AN_INCIDENT = 32, 64, 4  # specimens
# Each is tried up and down from the best speed so far, so a speed is followed by 8% at a time.
SPEED_FACTORS = 1.04, 1.02, 1.01, 1.005
MOST_SPEED_FACTOR = 2.0  # from a specimen's own, however slowly it is reached


class Repertoire:
    """Specimens, the latest to be recognised first, and the speed at which they now fit."""

    def __init__(self) -> None:
        self.specimens: list[Specimen] = []
        self.speed = 1.0

    @property
    def nbytes(self) -> int:
        return sum(specimen.readings.nbytes for specimen in self.specimens)

    @property
    def growing(self) -> Specimen | None:
        return next((specimen for specimen in self.specimens if specimen.is_growing), None)

    @property
    def known(self) -> list[Specimen]:
        return self.of(0) + self._marked("normal")

    def of(self, incident: int) -> list[Specimen]:
        """An incident's specimens, or for 0 those that were learnt."""
        return [specimen for specimen in self.specimens if specimen.incident == incident]

    def begin(self, readings: Floats, incident: int = 0) -> None:
        """Start a specimen with these readings, if there is room for one."""
        self.stop_growing()
        if len(self.of(incident)) >= (MOST_OF_AN_INCIDENT if incident else MOST_LEARNT):
            return
        others = [each for each in self.specimens if each.incident]
        if incident and len(others) >= MOST_OF_INCIDENTS:
            self.specimens.remove(min(others, key=lambda each: (bool(each.verdict), each.incident)))
        self.specimens.append(Specimen(readings.copy(), self.speed, incident))

    def grow(self, readings: Floats) -> None:
        if specimen := self.growing:
            specimen.readings = np.append(specimen.readings, readings)[:WINDOW].copy()
            specimen.is_growing = len(specimen.readings) < WINDOW

    def stop_growing(self, without: int = 0) -> None:
        """Close the growing specimen, less so many of its last readings, unless it is too short."""
        if (specimen := self.growing) and len(specimen.readings) >= SHORTEST_SPECIMEN:
            specimen.is_growing = False
            kept = max(len(specimen.readings) - without, SHORTEST_SPECIMEN)
            specimen.readings = specimen.readings[:kept].copy()

    def forget_learnt(self) -> None:
        self.specimens = [specimen for specimen in self.specimens if specimen.incident]

    def is_known(self, present: Comparison, bar: float, incident: int) -> bool:
        """Whether its score is under the bar, at a speed near the last or at a specimen's own.

        The speed is also followed through the shapes of this open incident.
        """
        if self._is_known_at_speed(present, bar):
            return True
        own = [each for each in self.specimens if each.incident == incident and not each.is_growing]
        if self.resembles(present, own, bar):
            return False
        self._follow_speed(present, self.known + own, bar)
        return self._is_known_at_speed(present, bar)

    def resembles(self, present: Comparison, specimens: Sequence[Specimen], bar: float) -> bool:
        """Whether these together leave a score under the bar. Most often the first does."""
        for count in range(1, len(specimens) + 1):
            if present.with_all(specimens[:count], self.speed).score < bar:
                self.specimens.remove(specimens[count - 1])
                self.specimens.insert(0, specimens[count - 1])
                return True
        return False

    def resembles_real(self, present: Comparison) -> bool:
        return self.resembles(present, self._marked("real"), 1.0)

    def difference(self, present: Comparison) -> Difference:
        """From the known shapes, without those that a real verdict beats."""
        specimens = self.of(0) if self.resembles_real(present) else self.known
        return present.with_all(specimens, self.speed)

    def likest(self, present: Comparison, specimens: Sequence[Specimen]) -> Specimen:
        return min(specimens, key=lambda each: present.with_all([each], self.speed).shape)

    def dump(self) -> State:
        return {"specimens": [vars(specimen) for specimen in self.specimens], "speed": self.speed}

    def load(self, state: State) -> None:
        self.speed = state["speed"]
        self.specimens = [
            Specimen(**saved | {"readings": saved["readings"].copy()})
            for saved in state["specimens"]
        ]

    def _marked(self, verdict: str) -> list[Specimen]:
        return [specimen for specimen in self.specimens if specimen.verdict == verdict]

    def _is_known_at_speed(self, present: Comparison, bar: float) -> bool:
        if self.resembles(present, self.of(0), bar):
            return True
        if not self._marked("normal") or self.resembles_real(present):
            return False
        return self.resembles(present, self.known, bar)

    def _follow_speed(self, present: Comparison, specimens: list[Specimen], bar: float) -> None:
        """Take the speed at which the likest specimen fits best, if it then fits."""
        specimen = self.likest(present, specimens)

        def misfit(speed: float) -> float:
            return present.with_all([specimen], speed).shape

        if misfit(self.speed) < bar:  # it is the size that differs
            return
        best = min(self.speed, specimen.speed, key=misfit)
        for factor in SPEED_FACTORS:
            best = min(best, best * factor, best / factor, key=misfit)
        if misfit(best) < bar and 1 / MOST_SPEED_FACTOR < best / specimen.speed < MOST_SPEED_FACTOR:
            self.speed = best
