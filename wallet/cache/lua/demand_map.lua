#!lua
-- ARGV[1]: the oldest map that the gate admits from now on. Returns the journal's progress.
if not gate_is_open() then
  return false
end
call('HSET', gate, 'map', text(math.max(tonumber(ARGV[1]), gate_number('map'))))
return {gate_number('head'), gate_number('drained'), gate_number('seq')}
