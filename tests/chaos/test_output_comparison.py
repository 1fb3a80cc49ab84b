"""Which differences from the baseline's output are faults of the client."""

from types import SimpleNamespace

import pytest

from shannon_mock.chaos.observation import mask_volatile_values
from shannon_mock.chaos.output_comparison import OutputComparator
from shannon_mock.faults.catalogue import get_fault

REPLY = "It is 21 °C and sunny in Madrid."
THINKING = get_fault("thinking-first", {}).reply.steps[0].text


def find_difference(baseline_output, fault_name, output):
    request = SimpleNamespace(reply_text=REPLY, reply_blocks=[])
    baseline = SimpleNamespace(stdout=mask_volatile_values(baseline_output), requests=[request])
    comparator = OutputComparator([baseline, baseline])
    return comparator.find_difference(mask_volatile_values(output), get_fault(fault_name, {}))


@pytest.mark.parametrize(
    ("baseline_output", "fault_name", "output"),
    [
        (f"{REPLY}\nTook 0.1s\n", "rate-limit", f"{REPLY}\nTook 1.1s\n"),
        (f"{REPLY}\n", "rate-limit", f"Retrying (1 of 3)\n{REPLY}\n"),
        (f"{REPLY}\n", "thinking-first", f"[thinking] {THINKING}\n{REPLY}\n"),
        (f"........\n{REPLY}\n", "single-chunk", f".\n{REPLY}\n"),
        (REPLY.replace(" ", "\n "), "one-character-chunks", "\n".join(REPLY)),
        (f"{REPLY}\n8 tokens\n", "missing-usage", f"{REPLY}\nunknown tokens\n"),
    ],
)
def test_equivalent_output(baseline_output, fault_name, output):
    assert find_difference(baseline_output, fault_name, output) is None


@pytest.mark.parametrize(
    ("baseline_output", "fault_name", "output"),
    [
        (f"{REPLY}\n", "error-mid-stream", f"It is 21 °C{REPLY}\n"),
        (f"{REPLY}\n", "error-mid-stream", f"It is 21\n{REPLY}\n"),
        (f"{REPLY}\n", "thinking-first", f"{THINKING}{REPLY}\n"),
        (f"{REPLY}\n", "keep-alive-comments", f"keep-alive\n{REPLY}\n"),
        (REPLY.replace(" ", ""), "single-chunk", REPLY),
        (f"{REPLY}\n8 tokens\n", "usage-on-every-chunk", f"{REPLY}\n16 tokens\n"),
    ],
)
def test_wrong_output(baseline_output, fault_name, output):
    assert " for " in find_difference(baseline_output, fault_name, output)
