#!lua flags=no-writes
-- Reads leaderboards. ARGV: the number of shards, and for each board its name, how many places,
-- the set that must hold every shard, a member to rank, and the version in which the caller has
-- those places. One that is being rebuilt reads false.
local call = redis.call
local prefix = call('GET', KEYS[1])
local version = prefix and redis.sha1hex(prefix .. table.concat(call('HVALS', prefix .. 'marks'))) or ''

local function top_of(key, count)
  local top, places = call('ZRANGE', key, '+inf', '(0', 'BYSCORE', 'REV', 'LIMIT', 0, count, 'WITHSCORES'), {}
  for i = 1, #top, 2 do
    places[#places + 1] = {top[i], call('HGET', prefix .. 'names', top[i]) or top[i], tonumber(top[i + 1])}
  end
  return places
end

local function read(board, count, needs, member, known_version)
  if not prefix or call('SCARD', prefix .. needs) < tonumber(ARGV[1]) then
    return false
  end
  local key = prefix .. board
  local places = known_version ~= version and top_of(key, count)
  local rank = member ~= '' and call('ZREVRANK', key, member)
  return {places, rank and rank + 1 or 0, rank and tonumber(call('ZSCORE', key, member)) or 0}
end

local boards = {}
for i, ask in ipairs(cmsgpack.unpack(ARGV[2])) do
  boards[i] = read(unpack(ask))
end
return cmsgpack.pack({version, boards})
