-- The room log. ARGV: 'append' or 'read', a fresh epoch for a room that needs one, the batch.
-- An offset is <milliseconds>-<count>: the time serves trimming, and the count shows a gap.
local call = redis.call
local REACH_MS, UPKEEP_MS = 70000, 5000
local COMBO_S, EPOCH_S = '60', '86400'

local function room_state(room)
  local state_key, log_key = 'giftroom:room:' .. room, 'giftroom:log:' .. room
  local epoch, head = unpack(call('HMGET', state_key, 'epoch', 'head'))
  if not epoch then
    epoch, head = ARGV[2], '0-0'
    call('UNLINK', log_key)
    call('HSET', state_key, 'epoch', epoch, 'head', head)
    call('EXPIRE', state_key, EPOCH_S)
  end
  return state_key, log_key, epoch, head
end

local seen_keys = {}

-- The event's JSON behind its combo's running count, or nil if the log has had it before.
local function counted(id, slot, remember_s, combo, quantity, event)
  local seen_key = 'giftroom:seen:' .. slot
  if call('SADD', seen_key, id) == 0 then
    return nil
  end
  seen_keys[seen_key] = remember_s
  if combo ~= '' then
    quantity = call('INCRBY', 'giftroom:combo:' .. combo, quantity)
    call('EXPIRE', 'giftroom:combo:' .. combo, COMBO_S)
  end
  return string.format('[%d,', quantity) .. event .. ']'
end

local function append(room, offers, now)
  local events = {}
  for _, offer in ipairs(offers) do
    events[#events + 1] = counted(unpack(offer))
  end
  if #events > 0 then
    local state_key, log_key, _, head = room_state(room)
    local ms, count = string.match(head, '(%d+)-(%d+)')
    head = string.format('%d-%d', math.max(tonumber(ms), now), count + 1)
    call('XADD', log_key, head, 'e', '[' .. table.concat(events, ',') .. ']')
    call('HSET', state_key, 'head', head)
    if math.floor(ms / UPKEEP_MS) < math.floor(now / UPKEEP_MS) then
      call('XTRIM', log_key, 'MINID', now - REACH_MS)
      call('PEXPIRE', log_key, REACH_MS + UPKEEP_MS)
      call('EXPIRE', state_key, EPOCH_S)
    end
  end
end

-- With no epoch, only the head. With one that has ended, the new epoch from its start.
local function read(room, known_epoch, after, limit)
  local _, log_key, epoch, head = room_state(room)
  local entries = {}
  if known_epoch ~= '' then
    after = known_epoch == epoch and after or '0-0'
    for i, entry in ipairs(call('XRANGE', log_key, '(' .. after, '+', 'COUNT', limit)) do
      entries[i] = {entry[1], entry[2][2]}
    end
  end
  return {epoch, head, entries}
end

local batch = cmsgpack.unpack(ARGV[3])
if ARGV[1] == 'read' then
  for i, ask in ipairs(batch) do
    batch[i] = read(unpack(ask))
  end
  return batch
end

local time = call('TIME')
for room, offers in pairs(batch) do
  append(room, offers, time[1] * 1000 + math.floor(time[2] / 1000))
end
for seen_key, remember_s in pairs(seen_keys) do
  call('EXPIRE', seen_key, remember_s)
end
return call('PUBLISH', ARGV[4], ARGV[5])
