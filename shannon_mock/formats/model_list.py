"""The body of the model list, with the fields that both SDKs require."""

from collections.abc import Collection

from shannon_mock.core.json_values import JsonObject

# The provider publishes no creation dates, but the SDKs require one.
_OPENAI_FIELDS = {"object": "model", "created": 1767225600, "owned_by": "shannon"}
_ANTHROPIC_FIELDS = {"type": "model", "created_at": "2026-01-01T00:00:00Z", "lifecycle": "active"}


def build_model_list(model_ids: Collection[str]) -> JsonObject:
    models = [
        {"id": model_id, **_OPENAI_FIELDS, "display_name": model_id, **_ANTHROPIC_FIELDS}
        for model_id in model_ids
    ]
    return {
        "object": "list",
        "data": models,
        "has_more": False,
        "first_id": models[0]["id"],
        "last_id": models[-1]["id"],
    }
