"""HTTP transport: SSE encoding, patches, pacing, dropped connections and the upstream URL."""
