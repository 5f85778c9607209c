-- Every operation on heads and the log, so that each checks the epoch in the same atomic step.
--
-- KEYS[1] is one hash. Being one key, it cannot be evicted in part. Its fields are:
--   `format`, `epoch` and `sequence`;
--   `primary`, the replication id under which the epoch began;
--   `generation`, which counts epochs, and `mark`, a random name for the last change;
--   for each source, `s:<id>` (its sequence) and `r:<id>` (its record).
-- KEYS[2] is the log, a stream whose ids are `<sequence>-0`.
-- ARGV is the format, a random name, the caller's checkpoint (see `checkpoint.rs`), whether the server
-- lacked this script, the operation, and its arguments.
-- The reply is the store's checkpoint, whether there is a replication id, and the operation's answer.
local state, log = KEYS[1], KEYS[2]
local own_format, random, seen_generation, seen_sequence, seen_epoch, seen_mark, is_reloaded, operation =
  unpack(ARGV, 1, 8)
local arguments = { unpack(ARGV, 9) }
local format, epoch, primary, sequence, generation, mark =
  unpack(redis.call('HMGET', state, 'format', 'epoch', 'primary', 'sequence', 'generation', 'mark'))
if format and format ~= own_format then
  return redis.error_reply('FORMAT ' .. format)
end
sequence, generation, mark = sequence or '0', tonumber(generation or 0), mark or ''
seen_generation = tonumber(seen_generation)

-- The replication id changes at each restart and each promotion: whenever writes may have been lost.
-- A managed service may refuse INFO, or leave the id out. The caller then sends its checkpoint.
local replication = seen_epoch == '' and redis.pcall('INFO', 'replication')
local replication_id = type(replication) == 'string' and string.match(replication, 'master_replid:(%x+)')

local function is_replica()
  if replication_id then
    return string.find(replication, 'role:slave', 1, true)
  end
  -- A write that changes nothing. A commit needs none, and after one would not be held to `maxmemory`.
  local refusal = operation ~= 'commit' and redis.pcall('HDEL', state, '')
  return type(refusal) == 'table' and string.find(refusal.err, 'READONLY', 1, true)
end

-- Whether the store has all that the caller has seen.
local function has_checkpoint()
  if seen_epoch == '' or is_reloaded == '1' then
    return false
  elseif generation ~= seen_generation then
    return generation > seen_generation
  elseif epoch ~= seen_epoch or tonumber(sequence) < tonumber(seen_sequence) then
    return false
  elseif sequence == seen_sequence then
    return mark == seen_mark
  end
  -- Another cache may have written as many changes as were lost.
  local id = seen_sequence .. '-0'
  local entry = redis.call('XRANGE', log, id, id)[1]
  return not entry or entry[2][4] == seen_mark
end

-- A replica would show an older state under the same epoch.
if is_replica() then
  return redis.error_reply('READONLY it is a replica')
end
if (replication_id and primary ~= replication_id) or not (replication_id or has_checkpoint()) then
  epoch, generation = random, math.max(generation, seen_generation) + 1
  redis.call('HSET', state, 'format', own_format, 'epoch', epoch, 'primary', replication_id or '',
    'sequence', sequence, 'generation', generation)
  redis.call('DEL', log)
end

local answer = {}
if operation == 'get' then
  answer = redis.call('HMGET', state, 's:' .. arguments[1], 'r:' .. arguments[1])
elseif operation == 'snapshot' then
  answer = redis.call('HGETALL', state)
elseif operation == 'changes' then
  for _, entry in ipairs(redis.call('XRANGE', log, arguments[1], '+', 'COUNT', arguments[2])) do
    answer[#answer + 1] = { string.match(entry[1], '%d+'), entry[2][2] }
  end
elseif operation == 'commit' then
  -- An empty record removes the source; an empty change logs nothing.
  local id, expected_epoch, expected_sequence, record, change, log_length = unpack(arguments)
  local own = redis.call('HGET', state, 's:' .. id) or '0'
  if epoch == expected_epoch and own == expected_sequence then
    if change ~= '' then
      sequence = string.format('%d', sequence + 1)
      own, mark = sequence, random
      redis.call('XADD', log, 'MAXLEN', log_length, sequence .. '-0', 'change', change, 'mark', mark)
      redis.call('HSET', state, 'sequence', sequence, 'mark', mark)
    end
    if record == '' then
      redis.call('HDEL', state, 's:' .. id, 'r:' .. id)
    else
      redis.call('HSET', state, 's:' .. id, own, 'r:' .. id, record)
    end
    answer = { own }
  end
end
return { { generation, sequence, epoch, mark }, replication_id and 1 or 0, answer }
