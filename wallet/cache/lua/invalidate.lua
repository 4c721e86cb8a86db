#!lua flags=allow-oom
-- Has wallets loaded afresh. Safe at any moment: a stale wallet goes only once it is drained.
for i = 1, #KEYS - 4 do
  if call('HEXISTS', wallet_key(i), 'loaded') == 1 then
    call('HSET', wallet_key(i), 'stale', 1)
  else
    call('UNLINK', wallet_key(i))
  end
end
return 1
