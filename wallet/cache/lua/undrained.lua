#!lua flags=no-writes
-- Undrained orders, newest first: a wallet's if one is named, else the order with the id ARGV[2].
-- ARGV[1] is the member, and ARGV[3] the version of its map.
if not admits(ARGV[3]) or is_revoked(ARGV[1]) then
  return false
end
local wallet = wallet_key(1)
local limit = wallet and 1000 or 1
local position = tonumber(wallet and call('HGET', wallet, 'last') or call('HGET', index, ARGV[2])) or 0
local drained = gate_number('drained')
local orders = {}
while position > drained and #orders < limit do
  local record, balance, previous = journal_entry(position)
  orders[#orders + 1] = {position, balance, record}
  position = previous
end
return orders
