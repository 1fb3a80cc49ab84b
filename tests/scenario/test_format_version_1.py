"""Files of format version 1 keep their meaning where later features could claim their syntax."""

import pytest

from shannon_mock import MockServer


@pytest.mark.parametrize("text", ["hold:on", "forward:all", "Pay ${price} for {{id}}", "Pay $${price}"])
def test_unquoted_text_stays_text(tmp_path, text):
    path = tmp_path / "stored.yaml"
    path.write_text(f"reply:\n  - {text}\n", encoding="utf-8")
    with MockServer(path) as mock:
        assert mock.openai().responses.create(model="shannon-3", input="Hi").output_text == text
