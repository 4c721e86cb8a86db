-- Counts viewers. ARGV: the process, 'changes' or 'everything', when it last asked, its counts.
local call = redis.call
local TOTALS, CHANGED, PROCESSES = 'giftroom:viewers', 'giftroom:recounted', 'giftroom:counters'
local EVERYONE = 'giftroom:viewers-in-all'
local SILENCE_MS = 10000

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function counts_of(process)
  return 'giftroom:counted:' .. process
end

local function recount(process, room, count)
  local before = call('HGET', counts_of(process), room) or 0
  if count == 0 then
    call('HDEL', counts_of(process), room)
  else
    call('HSET', counts_of(process), room, count)
  end
  if tonumber(call('ZINCRBY', TOTALS, count - before, room)) <= 0 then
    call('ZREM', TOTALS, room)
  end
  call('INCRBY', EVERYONE, count - before)
  call('ZADD', CHANGED, now, room)
end

for _, dead in ipairs(call('ZRANGEBYSCORE', PROCESSES, 0, now - SILENCE_MS)) do
  for _, room in ipairs(call('HKEYS', counts_of(dead))) do
    recount(dead, room, 0)
  end
  call('ZREM', PROCESSES, dead)
end
if ARGV[2] == 'changes' and not call('ZSCORE', PROCESSES, ARGV[1]) then
  return nil
end

call('ZADD', PROCESSES, now, ARGV[1])
for _, counted in ipairs(cmsgpack.unpack(ARGV[4])) do
  recount(ARGV[1], unpack(counted))
end
call('ZREMRANGEBYSCORE', CHANGED, 0, now - SILENCE_MS)
local totals = {}
for i, room in ipairs(call('ZRANGEBYSCORE', CHANGED, math.min(ARGV[3], now), '+inf')) do
  totals[i] = {room, tonumber(call('ZSCORE', TOTALS, room)) or 0}
end
return {now, tonumber(call('GET', EVERYONE)) or 0, totals}
