#!lua flags=allow-oom
-- Records that MySQL has the journal up to a position. ARGV: the position, the ledger's seq,
-- then the ids of the orders. The last records stay, to answer repeats without MySQL.
local RECORDS_KEPT = 10000
local position = tonumber(ARGV[1])
if call('EXISTS', gate) == 0 then
  return 0
end
note_seq(tonumber(ARGV[2]))
if position > gate_number('drained') then
  call('HSET', gate, 'drained', position)
  call('XTRIM', journal, 'MINID', '~', '0-' .. text(math.max(position - RECORDS_KEPT, 0)))
end
if #ARGV > 2 then
  call('HDEL', index, unpack(ARGV, 3))
end
return 1
