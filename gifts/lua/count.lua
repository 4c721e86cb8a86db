#!lua
-- Adds a batch to the leaderboards, unless another worker has. `leaderboards/keys.py` has the keys.
local prefix, shard, old_mark, new_mark, is_current, is_whole, increments, old_names, new_names = unpack(ARGV)
local call = redis.call
local KEPT_PAST_END_MS = 60000

if call('GET', KEYS[1]) ~= prefix or (call('HGET', prefix .. 'marks', shard) or '') ~= old_mark then
  return 0
end

-- Two calls for a board are far cheaper than a ZINCRBY for each member.
local function add(key, members, amounts)
  local scores, sums = call('ZMSCORE', key, unpack(members)), {}
  for i, member in ipairs(members) do
    sums[2 * i - 1] = scores[i] and string.format('%d', scores[i] + amounts[i]) or amounts[i]
    sums[2 * i] = member
  end
  call('ZADD', key, unpack(sums))
end

for _, group in ipairs(cmsgpack.unpack(increments)) do
  for _, board in ipairs(group[1]) do
    local key, ends = prefix .. board[1], board[2]
    add(key, group[2], group[3])
    if ends > 0 then
      call('PEXPIREAT', key, string.format('%d', ends + KEPT_PAST_END_MS))
    end
  end
end

local names = cmsgpack.unpack(old_names)
for i = 1, #names, 2 do
  call('HSETNX', prefix .. 'names', names[i], names[i + 1])
end
names = cmsgpack.unpack(new_names)
if #names > 0 then
  call('HSET', prefix .. 'names', unpack(names))
end

call('HSET', prefix .. 'marks', shard, new_mark)
if is_current == '1' then
  call('SADD', prefix .. 'current', shard)
end
if is_whole == '1' then
  call('SADD', prefix .. 'whole', shard)
end
return 1
