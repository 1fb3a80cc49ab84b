"""Compares the output of a run with that of the baseline runs."""

import re
from collections import Counter

from shannon_mock.chaos.findings import describe_difference
from shannon_mock.chaos.observation import RunObservation, mask_volatile_values
from shannon_mock.core.events import ReasoningBlock
from shannon_mock.faults.model import Fault

#: A reply that was printed twice, once in part, has this many characters of its start repeated.
_PREFIX_CHARS = 12
_WORD_PATTERN = re.compile(r"[A-Za-z0-9]+")


class OutputComparator:
    """Knows how the baseline's output relates to the replies, and so which differences are faults of the client."""

    def __init__(self, baselines: list[RunObservation]) -> None:
        self._outputs = [baseline.stdout for baseline in baselines]
        self._expected = self._outputs[0]
        requests = baselines[0].requests
        texts = (mask_volatile_values(request.reply_text).strip() for request in requests)
        self._reply_texts = [text for text in dict.fromkeys(texts) if text]
        self._printed_texts = [text for text in self._reply_texts if self._is_always_printed(text)]
        words = dict.fromkeys(_WORD_PATTERN.findall(" ".join(self._reply_texts)))
        self._printed_words = [word for word in words if self._is_always_printed(word)]
        self._separates_chunks = any(
            text not in self._printed_texts and _has_separated_words(self._expected, text)
            for text in self._reply_texts
        )
        self._prints_thinking = any(
            isinstance(block, ReasoningBlock) and block.text in self._expected
            for request in requests
            for block in request.reply_blocks
        )
        self.is_stable = len(set(self._outputs)) == 1

    @property
    def can_detect_wrong_result(self) -> bool:
        """False if the output is empty, or if it varies and holds nothing of the replies."""
        return bool(self._expected.strip()) if self.is_stable else bool(self._printed_words)

    def find_difference(self, output: str, fault: Fault) -> str | None:
        """Return excerpts that show how `output` differs from the baseline's, or None if it is equivalent."""
        if output in self._outputs or self._is_equivalent(output, fault):
            return None
        if not self.is_stable:
            missing_text = next((text for text in self._printed_texts if text not in output), None)
            if missing_text is not None:
                offset = max(0, output.find(missing_text[:_PREFIX_CHARS]))
                return describe_difference(output[offset:], missing_text)
        return describe_difference(output, self._expected)

    def _is_equivalent(self, output: str, fault: Fault) -> bool:
        thinking = "".join(step.text for step in fault.reply.steps if isinstance(step, ReasoningBlock))
        if thinking and self._prints_thinking:
            output = output.replace(thinking, "")
        elif thinking and any(thinking + text[:_PREFIX_CHARS] in output for text in self._reply_texts):
            return False  # The thinking is printed as part of the answer.

        # Such a client may print a line or a progress mark for each chunk, or an indicator for thinking.
        changes_chunks = not fault.breaks_reply and any(
            step.chunking or step.part != "all" for step in fault.original_steps
        )
        if changes_chunks and self._separates_chunks:
            return True
        may_change_decoration = self._printed_texts and (changes_chunks or thinking)
        if may_change_decoration or not self.is_stable or fault.chaos.compare == "text":
            return self._has_same_reply_text(output)
        # The order of the lines is ignored, since a client may make its requests concurrently.
        line_counts = _count_lines(output)
        expected_line_counts = _count_lines(self._expected)
        if fault.fault_class == "valid" and not thinking:
            return line_counts == expected_line_counts
        # A line such as "Retrying" may be added.
        added_lines = line_counts - expected_line_counts
        return line_counts >= expected_line_counts and not any(map(self._has_reply_text, added_lines))

    def _is_always_printed(self, text: str) -> bool:
        return all(text in output for output in self._outputs)

    def _has_same_reply_text(self, output: str) -> bool:
        if not self._printed_texts:
            return all(word in output for word in self._printed_words)
        return all(
            output.count(part) in [expected.count(part) for expected in self._outputs]
            for text in self._printed_texts
            for part in (text, text[: min(_PREFIX_CHARS, len(text) // 2 + 1)])
        )

    def _has_reply_text(self, line: str) -> bool:
        return any(
            text.startswith(line.strip()) or text[:_PREFIX_CHARS] in line for text in self._reply_texts
        )


def _count_lines(output: str) -> Counter[str]:
    return Counter(filter(str.strip, output.split("\n")))


def _has_separated_words(output: str, text: str) -> bool:
    """Return whether `output` has the ASCII words of `text` in order, with something between each two."""
    offset = 0
    words = _WORD_PATTERN.findall(text)
    for word in words:
        offset = output.find(word, offset)
        if offset < 0:
            return False
        offset += len(word) + 1
    return len(words) > 1
