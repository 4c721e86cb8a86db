#!lua
-- Charges a batch of orders. ARGV: the member, the backlog limit, an ask for each order, when
-- the current day and month end, and the version of the member's map.
-- An order is checked completely before its first write: a script is never rolled back.
local ACCEPTED, KEY_USED, KEY_FREE, LOAD, BUSY = 0, 1, 2, 3, 4
local TOO_FAST, INSUFFICIENT, BACKLOG, BARRED, OVER_CAP = 5, 6, 7, 8, 9
local MINUTE_MS = 60000

if not admits(ARGV[6]) or is_revoked(ARGV[1]) then
  return false
end
local backlog_limit = tonumber(ARGV[2])
local head, drained, now = gate_number('head'), gate_number('drained'), clock_ms()
local now_text = text(now)
local indexed = {}

-- `spent` only grows, so a cap needs no counter: only what was spent when its period began.
local period_ends = {day = tonumber(ARGV[4]), month = tonumber(ARGV[5])}
local function left_under(caps, wallet, currency, spent)
  local allowances, left, is_renewed = cmsgpack.unpack(caps), nil, false
  for _, allowance in ipairs(allowances) do
    local its_currency, period, most, ends, base = unpack(allowance)
    if its_currency == currency then
      if period_ends[period] > ends then
        base, is_renewed = spent, true
        allowance[4], allowance[5] = period_ends[period], base
      end
      left = math.min(left or most, most - (spent - base))
    end
  end
  if is_renewed then
    call('HSET', wallet, 'caps', cmsgpack.pack(allowances))
  end
  return left
end

local function spend(wallet, id, user, key, currency, amount, room, per_minute, expired_use, record)
  local key_field, spent_field, pace_field = 'k:' .. key, 's:' .. currency, 'p:' .. room
  local loaded, stale, last, bar, caps, use, credited, spent, reclaimed, paced_until = unpack(call(
    'HMGET', wallet, 'loaded', 'stale', 'last', 'bar', 'caps', key_field,
    'c:' .. currency, spent_field, 'r:' .. currency, pace_field))
  if not loaded or stale then
    local nonce = nonce_for_loading(wallet, user, drained)
    return nonce and {LOAD, nonce} or {BUSY}
  end

  use = tonumber(use)
  if use and use ~= expired_use then
    local earlier, balance = journal_entry(use)
    return {KEY_USED, use, balance, earlier}
  end
  if amount == 0 then
    return {KEY_FREE}
  end
  if bar and bar ~= '' then
    return {BARRED, bar == 'frozen' and 1 or 0}
  end
  spent = tonumber(spent) or 0
  local left = caps and caps ~= '' and left_under(caps, wallet, currency, spent)
  if left and left < amount then
    return {OVER_CAP, left}
  end

  -- Each send pushes a mark into the future; a full burst puts it one minute ahead.
  paced_until = math.max(tonumber(paced_until) or 0, now)
  if per_minute > 0 then
    paced_until = paced_until + math.floor(MINUTE_MS / per_minute)
    if paced_until > now + MINUTE_MS then
      return {TOO_FAST, paced_until - now - MINUTE_MS}
    end
  end

  local balance = (tonumber(credited) or 0) - spent - (tonumber(reclaimed) or 0)
  if balance < amount then
    return {INSUFFICIENT, 0, balance}
  end
  if head - drained >= backlog_limit then
    return {BACKLOG}
  end

  head = head + 1
  local position = text(head)
  call('XADD', journal, '0-' .. position, 'o', record, 'b', text(balance - amount), 'p', last or '0')
  call('HSET', wallet, spent_field, text(spent + amount), key_field, position,
    pace_field, text(paced_until), 'last', position, 'used', now_text)
  indexed[#indexed + 1] = id
  indexed[#indexed + 1] = position
  return {ACCEPTED, head, balance - amount}
end

local replies = {}
for i, ask in ipairs(cmsgpack.unpack(ARGV[3])) do
  replies[i] = spend(wallet_key(i), unpack(ask))
end
if #indexed > 0 then
  call('HSET', gate, 'head', head)
  call('HSET', index, unpack(indexed))
end
return cmsgpack.pack(replies)
