"""The outlier detector whole, and with one part of its score taken out."""

from stream_dre import OutlierDetector
from stream_dre.outliers.kernels.state import UNFITTED


def with_equal_coefficients():
    detector = OutlierDetector()
    detector._scorer.model.detector["ratio"]["method"] = UNFITTED
    return detector


class WithoutNovelty(OutlierDetector):
    def _resize(self, width):
        super()._resize(width)
        model = self._scorer.model
        self._scorer.model = model._replace(values_seen=model.values_seen[:0])


VARIANTS = {
    "uLSIF": OutlierDetector,
    "KLIEP": lambda: OutlierDetector("kliep"),
    "equal coefficients": with_equal_coefficients,
    "no novelty rule": WithoutNovelty,
}
