"""The nearest neighbours, in one stretch of readings, of subsequences from it or from another."""

from stream_dre._numerics.jit import kernel
from stream_dre._numerics.records import Floats, Integers
from stream_dre.shapes.kernels.neighbours import inverse_norm, match_strides, slide
from stream_dre.shapes.kernels.state import STRIDE


@kernel
def find_norms(values: Floats, width: int, step: int, out: Floats) -> None:
    """The inverse norm of the subsequence that starts at each place, with every `step`th value."""
    for place in range(len(out)):
        out[place] = inverse_norm(values[place : place + width * step : step])


@kernel
def match(
    queries: Floats,
    own_places: Integers,
    values: Floats,
    inverse_norms: Floats,
    step: int,
    scratch: Floats,
    distances: Floats,
    places: Integers,
) -> None:
    """Write each query's least distance, which is one less the correlation, and its place.

    Queries that come from these values have `own_places`, and match nothing that they half overlap.
    """
    correlations = scratch[0, : len(inverse_norms)]
    matches, reach = scratch[1, : (len(inverse_norms) - 1) // STRIDE], queries.shape[1] * step // 2
    for number in range(len(queries)):
        query = queries[number]
        slide(query, inverse_norm(query), values, inverse_norms, step, correlations)
        match_strides(correlations, matches)
        if len(own_places):
            own = own_places[number]
            matches[max(own - reach, 0) // STRIDE : (own + reach) // STRIDE + 1] = 0
        first = matches.argmax() * STRIDE
        places[number] = first + correlations[first : first + STRIDE].argmax()
        distances[number] = max(1 - matches[first // STRIDE], 0.0)
