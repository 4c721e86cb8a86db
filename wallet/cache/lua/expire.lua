#!lua flags=allow-oom
-- Drops idle wallets. ARGV: the idle time, the greatest age, and the users.
-- The age bounds the keys that a wallet in constant use collects.
local idle_ms, max_age_ms = tonumber(ARGV[1]), tonumber(ARGV[2])
local drained, now = gate_number('drained'), clock_ms()
for i, user in ipairs(cmsgpack.unpack(ARGV[3])) do
  local loaded, used, last = unpack(call('HMGET', wallet_key(i), 'loaded', 'used', 'last'))
  local expires = loaded and math.min(used + idle_ms, loaded + max_age_ms) or 0
  if (tonumber(last) or 0) > drained then
    call('ZADD', due, math.max(expires, now + STUB_LIFETIME_MS), user)
  elseif expires > now then
    call('ZADD', due, expires, user)
  else
    call('UNLINK', wallet_key(i))
    call('ZREM', due, user)
  end
end
return 1
