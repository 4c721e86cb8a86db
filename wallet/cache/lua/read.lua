#!lua flags=allow-oom
-- Reads wallets. ARGV: 'load' if a missing one should get a stub, the users, and the version of
-- the caller's map.
if not admits(ARGV[3]) then
  return false
end
local drained = gate_number('drained')

local function read(wallet, user)
  local nonce, loaded, stale, last, terms, bar, currencies = unpack(
    call('HMGET', wallet, 'nonce', 'loaded', 'stale', 'last', 'terms', 'bar', 'currencies'))
  if not loaded or stale then
    return {false, ARGV[1] == 'load' and nonce_for_loading(wallet, user, drained) or 0}
  end
  local totals = {}
  for currency in string.gmatch(currencies or '', '%S+') do
    local cached = call('HMGET', wallet, 'c:' .. currency, 's:' .. currency, 'r:' .. currency)
    totals[#totals + 1] = {currency, {tonumber(cached[1]), tonumber(cached[2]), tonumber(cached[3])}}
  end
  return {true, tonumber(nonce), (tonumber(last) or 0) > drained, totals, tonumber(terms) or 0, bar or ''}
end

local wallets = {}
for i, user in ipairs(cmsgpack.unpack(ARGV[2])) do
  wallets[i] = read(wallet_key(i), user)
end
return cmsgpack.pack(wallets)
