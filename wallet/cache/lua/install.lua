#!lua
-- Turns stubs into wallets. ARGV[1]: a nonce and a snapshot for each.
-- Under another nonce the wallet has lived and gone since the snapshot was read.
if not gate_is_open() then
  return false
end
local now = clock_ms()
for i, load in ipairs(cmsgpack.unpack(ARGV[1])) do
  local wallet = wallet_key(i)
  local nonce, loaded = unpack(call('HMGET', wallet, 'nonce', 'loaded'))
  if tonumber(nonce) == load[1] and not loaded then
    merge(wallet, load[2])
    call('HSET', wallet, 'loaded', now, 'used', now)
  end
end
return 1
