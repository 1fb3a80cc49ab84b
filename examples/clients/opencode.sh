#!/bin/sh
export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1
export OPENCODE_CONFIG_CONTENT='{
  "model": "shannon/shannon-3",
  "provider": {
    "shannon": {
      "npm": "@ai-sdk/openai-compatible",
      "options": {"baseURL": "{env:OPENAI_BASE_URL}", "apiKey": "{env:OPENAI_API_KEY}"},
      "models": {"shannon-3": {}}
    }
  }
}'
exec opencode "$@"
