#!lua
-- Passes on what MySQL has committed. ARGV: the ledger's seq, and a snapshot for each wallet.
-- A stub takes it too, since its loader may have read MySQL before the commit.
if not gate_is_open() then
  return false
end
note_seq(tonumber(ARGV[1]))
for i, snapshot in ipairs(cmsgpack.unpack(ARGV[2])) do
  if call('EXISTS', wallet_key(i)) == 1 then
    merge(wallet_key(i), snapshot)
  end
end
return 1
