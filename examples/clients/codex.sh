#!/bin/sh
exec codex "$@" --sandbox workspace-write \
  -c model=shannon-3 \
  -c model_provider=shannon \
  -c model_providers.shannon.name=Shannon \
  -c model_providers.shannon.base_url="$OPENAI_BASE_URL" \
  -c model_providers.shannon.env_key=OPENAI_API_KEY \
  -c analytics.enabled=false \
  -c check_for_update_on_startup=false
