#!lua
-- Opens an epoch under the run of the server that answers.
call('HSET', gate, 'run_id', run_id())
return 1
