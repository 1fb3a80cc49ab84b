"""Compares the requests of a run with those of the baseline runs."""

from collections import defaultdict

from shannon_mock.chaos.findings import count_shared_items, describe_difference
from shannon_mock.chaos.observation import ComparableItem, ObservedRequest, RunObservation
from shannon_mock.core.text import quote_user_text

type _Shape = tuple[tuple[str, str, int | None], ...]

_ITEM_LABELS = {"call": "tool call", "result": "tool result", "image": "image", "file": "file"}


class RequestComparator:
    """Knows the baseline's conversations, and which of their texts differ from one run to the next."""

    def __init__(self, baselines: list[RunObservation]) -> None:
        self._requests = baselines[0].requests
        #: For each shape, the texts of each request. None stands for a text that varies.
        self._expected_texts: defaultdict[_Shape, list[list[str | None]]] = defaultdict(list)
        first_set, *other_sets = map(_collect_texts, baselines)
        stable_texts = first_set.intersection(*other_sets)
        for baseline in baselines:
            for request in baseline.requests:
                shape = _get_shape(request)
                shape_hash = hash(shape)
                self._expected_texts[shape].append(
                    [
                        item.text if (shape_hash, index, item.text) in stable_texts else None
                        for index, item in enumerate(request.items)
                    ]
                )

    def find_unexpected_request(self, requests: list[ObservedRequest]) -> ObservedRequest | None:
        """Return the first of `requests` whose conversation no baseline run sent."""
        return next((request for request in requests if not self.is_expected(request)), None)

    def is_expected(self, request: ObservedRequest) -> bool:
        return any(
            all(text in (None, item.text) for text, item in zip(texts, request.items, strict=True))
            for texts in self._expected_texts.get(_get_shape(request), ())
        )

    def describe_request(self, request: ObservedRequest) -> str:
        """Return how the unexpected `request` differs from the most similar one of the baseline."""
        shape = _get_shape(request)
        for texts in self._expected_texts.get(shape, ())[:1]:
            for text, item in zip(texts, request.items, strict=True):
                if text is not None and text != item.text:
                    difference = describe_difference(item.text, text)
                    return f"request {request.number} has a different {_get_label(item)}: {difference}"
        shared_count = max(count_shared_items(shape, _get_shape(other)) for other in self._requests)
        if shared_count == len(shape):
            return f"request {request.number} lacks items that the baseline sent"
        item = request.items[shared_count]
        return f"request {request.number} has an unexpected {_get_label(item)}: {quote_user_text(item.text)}"


def _get_shape(request: ObservedRequest) -> _Shape:
    return tuple((item.role, item.name, item.call_index) for item in request.items)


def _collect_texts(run: RunObservation) -> set[tuple[int, int, str]]:
    """Return each text of `run` with the hash of its request's shape and its index in that request."""
    texts: set[tuple[int, int, str]] = set()
    for request in run.requests:
        shape_hash = hash(_get_shape(request))
        texts.update((shape_hash, index, item.text) for index, item in enumerate(request.items))
    return texts


def _get_label(item: ComparableItem) -> str:
    return _ITEM_LABELS.get(item.role, f"{item.role} message")
