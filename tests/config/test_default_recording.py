"""A directory that `record` wrote replays without naming its file."""

import pytest

from shannon_mock import MockServer


@pytest.mark.parametrize(("options", "expected"), [({}, "Ten"), ({"scenario": "other"}, "Other")])
def test_latest_recording_is_the_default_unless_one_is_chosen(tmp_path, options, expected):
    for name, text in {
        "recording-9": "Nine",
        "recording-10": "Ten",
        "my-recording-11": "Mine",
        "other": "Other",
    }.items():
        (tmp_path / f"{name}.yaml").write_text(f"reply: {text}")
    with MockServer(scenarios=tmp_path, **options) as mock:
        assert mock.openai().responses.create(model="shannon-3", input="Hi").output_text == expected
