-- Cycles through the request bodies in a file, one per line. Each request gets a counter in place of
-- @@@@@@@@, and one of 1,000 API keys.
local requests, request_count = {}, 0

function init(args)
  for body in io.lines(args[1]) do
    local prefix, suffix = body:match("^(.-)@@@@@@@@(.*)$")
    local head = "POST " .. wrk.path .. " HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    requests[#requests + 1] = { head .. "Content-Length: " .. #body .. "\r\nAuthorization: Bearer sk-bench-", prefix, suffix }
  end
end

function request()
  request_count = request_count + 1
  local parts = requests[request_count % #requests + 1]
  return parts[1] .. request_count % 1000 .. "\r\n\r\n" .. parts[2] .. string.format("%08d", request_count) .. parts[3]
end

function done(summary)
  local errors = summary.errors
  local failure_count = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  io.write(string.format("RESULT %d %d %d\n", summary.requests, summary.duration, failure_count))
end
