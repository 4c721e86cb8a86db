-- Counts leased sends. KEYS[1]: one second's hash. ARGV[1]: pairs of a room and a number.
local totals = {}
for i, ask in ipairs(cmsgpack.unpack(ARGV[1])) do
  totals[i] = redis.call('HINCRBY', KEYS[1], ask[1], ask[2])
end
redis.call('EXPIRE', KEYS[1], 10)
return totals
