-- Every operation on heads and the log, so that each checks the epoch in the same atomic step.
--
-- KEYS[1] is one hash: `format`, `epoch`, `primary`, `sequence`, and for each source `s:<id>` (its
-- sequence) and `r:<id>` (its record). Being one key, it cannot be evicted in part.
-- KEYS[2] is the log, a stream whose ids are `<sequence>-0`.
-- ARGV is the format, an epoch to use if a new one is needed, the operation, and its arguments.
-- The reply is the epoch, the last sequence, and the operation's answer.
local state, log = KEYS[1], KEYS[2]
local format, epoch, primary, sequence =
  unpack(redis.call('HMGET', state, 'format', 'epoch', 'primary', 'sequence'))
if format and format ~= ARGV[1] then
  return redis.error_reply('FORMAT ' .. format)
end

-- A replica has its primary's id, and so would show an older state under the same epoch.
local replication = redis.call('INFO', 'replication')
if string.find(replication, 'role:slave', 1, true) then
  return redis.error_reply('READONLY it is a replica')
end

-- The replication id changes at each restart and each promotion: whenever writes may have been lost.
local current = string.match(replication, 'master_replid:(%x+)') or ''
if primary ~= current then
  epoch, sequence = ARGV[2], sequence or '0'
  redis.call('HSET', state, 'format', ARGV[1], 'epoch', epoch, 'primary', current, 'sequence', sequence)
  redis.call('DEL', log)
end

local operation, answer = ARGV[3], {}
if operation == 'get' then
  answer = redis.call('HMGET', state, 's:' .. ARGV[4], 'r:' .. ARGV[4])
elseif operation == 'snapshot' then
  answer = redis.call('HGETALL', state)
elseif operation == 'changes' then
  for _, entry in ipairs(redis.call('XRANGE', log, ARGV[4], '+', 'COUNT', ARGV[5])) do
    answer[#answer + 1] = { string.match(entry[1], '%d+'), entry[2][2] }
  end
elseif operation == 'commit' then
  -- An empty record removes the source; an empty change logs nothing.
  local id, expected_epoch, expected_sequence, record, change, log_length = unpack(ARGV, 4, 9)
  local own = redis.call('HGET', state, 's:' .. id) or '0'
  if epoch == expected_epoch and own == expected_sequence then
    if change ~= '' then
      sequence = string.format('%d', sequence + 1)
      own = sequence
      redis.call('XADD', log, 'MAXLEN', log_length, sequence .. '-0', 'change', change)
      redis.call('HSET', state, 'sequence', sequence)
    end
    if record == '' then
      redis.call('HDEL', state, 's:' .. id, 'r:' .. id)
    else
      redis.call('HSET', state, 's:' .. id, own, 'r:' .. id, record)
    end
    answer = { own }
  end
end
return { epoch, sequence, answer }
