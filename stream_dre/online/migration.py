"""Opens the state that release 0.1 stored."""

from stream_dre._stream import State


def from_format_1(state: State) -> State:
    """Keep the windows' rows, from which the fit is made again."""
    model = state["model"]
    lasting = {name: value for name, value in state.items() if name != "model"}
    if not model:
        return lasting
    return lasting | {"ring": model["rows"], "count": int(model["core"]["count"][0])}
