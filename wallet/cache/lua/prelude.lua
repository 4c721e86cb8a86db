-- Goes in front of every script. All keys belong to one epoch of one shard.
--
-- gate     hash    run_id, head, drained, seq, nonces, map, revoked:<member>
-- journal  stream  0-<position> with o (the record), b (balance after), p (the user's previous)
-- index    hash    order id -> position, while undrained
-- due      zset    user -> when to consider the wallet for expiry; lists every wallet
-- wallet   hash    nonce, loaded, used, last, stale, currencies, terms (their version), bar, caps,
--                  c:/s:/r:<currency> (credited, spent, reclaimed), k:<key>, p:<room>
local gate, journal, index, due = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local call = redis.call
local STUB_LIFETIME_MS = 60000

local function wallet_key(i)
  return KEYS[4 + i]
end

-- A primary that is demoted and promoted again keeps its run id, but not its replication id.
local function run_id()
  local info = call('INFO', 'server', 'replication')
  local function id_after(label)
    local _, last = string.find(info, label, 1, true)
    return string.sub(info, last + 1, last + 40)
  end
  return id_after('run_id:') .. id_after('master_replid:')
end

-- A restart, a failover and a wipe each leave a gate that does not name this server's run.
local function gate_is_open()
  return call('HGET', gate, 'run_id') == run_id()
end

local function is_revoked(member)
  return call('HEXISTS', gate, 'revoked:' .. member) == 1
end

local function gate_number(field)
  return tonumber(call('HGET', gate, field)) or 0
end

-- A process with an older map may take a bucket for this shard's that has left it.
local function admits(map_version)
  return gate_is_open() and tonumber(map_version) >= gate_number('map')
end

local function clock_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Concatenation would round a number to 14 digits, and Redis formats one slowly, as a float.
local function text(number)
  return string.format('%d', number)
end

-- The record at a position, the balance after it and the user's previous position, if kept.
local function journal_entry(position)
  local id = '0-' .. text(position)
  local entry = call('XRANGE', journal, id, id)[1]
  if entry then
    return entry[2][2], tonumber(entry[2][4]), tonumber(entry[2][6])
  end
end

-- For a wallet that is missing or stale: the nonce under which to load it, or nil while it
-- has undrained orders. Loading it then would hand their coins back.
local function nonce_for_loading(wallet, user, drained)
  local nonce, loaded, last = unpack(call('HMGET', wallet, 'nonce', 'loaded', 'last'))
  if nonce and not loaded then
    return tonumber(nonce)
  end
  if (tonumber(last) or 0) > drained then
    return nil
  end
  nonce = call('HINCRBY', gate, 'nonces', 1)
  call('UNLINK', wallet)
  call('HSET', wallet, 'nonce', nonce)
  call('ZADD', due, clock_ms() + STUB_LIFETIME_MS, user)
  return nonce
end

-- Takes in a snapshot from MySQL. Totals and versions only grow, so order does not matter.
local function merge(wallet, snapshot)
  local version, bar, allowances, wallets, keys = unpack(snapshot)
  if version > 0 and version > (tonumber(call('HGET', wallet, 'terms')) or 0) then
    call('HSET', wallet, 'terms', text(version), 'bar', bar,
      'caps', #allowances > 0 and cmsgpack.pack(allowances) or '')
  end
  local listed = call('HGET', wallet, 'currencies') or ''
  for currency, totals in pairs(wallets) do
    local c, s, r = 'c:' .. currency, 's:' .. currency, 'r:' .. currency
    local cached = call('HMGET', wallet, c, s, r)
    if not cached[1] then
      listed = listed .. ' ' .. currency
    end
    call('HSET', wallet, 'currencies', listed,
      c, math.max(totals[1], tonumber(cached[1]) or 0),
      s, math.max(totals[2], tonumber(cached[2]) or 0),
      r, math.max(totals[3], tonumber(cached[3]) or 0))
  end
  for _, key in ipairs(keys) do
    call('HSETNX', wallet, 'k:' .. key, 0)
  end
end

-- Remembers how far MySQL's ledger has come, so that a restored MySQL is noticed.
local function note_seq(seq)
  if seq > gate_number('seq') then
    call('HSET', gate, 'seq', seq)
  end
end

