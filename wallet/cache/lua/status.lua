#!lua
-- ARGV[1]: a member to ask about. It writes nothing, but is declared like a script that does,
-- so a server that is out of memory, out of disk or read-only refuses it as it would a debit.
return {gate_is_open() and 1 or 0, is_revoked(ARGV[1]) and 1 or 0,
  tonumber(string.match(call('INFO', 'replication'), 'connected_slaves:(%d+)')),
  gate_number('head'), gate_number('drained'), gate_number('seq')}
