#!/bin/sh
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
exec claude --model shannon-3 --permission-mode acceptEdits "$@"
