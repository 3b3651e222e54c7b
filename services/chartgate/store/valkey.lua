-- Everything that a gateway asks of Valkey. Each run is atomic, and goes by Valkey's clock.
-- KEYS: the secret's fingerprint, then what the action works on. ARGV: our fingerprint, the action, its arguments.

local fingerprint = redis.call('GET', KEYS[1])
if fingerprint and fingerprint ~= ARGV[1] then
  return redis.error_reply('OTHERSECRET in use')
end
-- A probe always writes, to find out a server that is full or read-only.
if not fingerprint or ARGV[2] == 'probe' then
  redis.call('SET', KEYS[1], ARGV[1])
end

local time = redis.call('TIME')
local now_ms = time[1] * 1000 + time[2] / 1000
local actions = {}

function actions.probe() end

-- The key holds the time when the caller's allowance is whole again. Returns the milliseconds to wait.
function actions.charge(per_minute)
  local owed_ms = math.max((tonumber(redis.call('GET', KEYS[2])) or 0) - now_ms, 0) + 60000 / per_minute
  if owed_ms > 60001 then
    return math.ceil(owed_ms - 60000)
  end
  redis.call('SET', KEYS[2], string.format('%.3f', now_ms + owed_ms), 'PX', math.ceil(owed_ms))
  return 0
end

-- An entry is named <holder>:<hash>. A store keeps these books beside its values:
local store = (KEYS[2] or '') .. ':'
local sizes = store .. 'sizes' -- Each entry's size, and their total.
local due = store .. 'due' -- Entries by when they expire.
local shares = store .. 'shares' -- Holders by the bytes that they hold.
local function queue(holder) return store .. 'queue:' .. holder end -- A holder's entries, oldest first.
local function value_key(entry) return store .. 'value:' .. entry end
local function holder_of(entry) return string.match(entry, '^[^:]+') end

local function resize(holder, change)
  redis.call('HINCRBY', sizes, 'total', change)
  if tonumber(redis.call('ZINCRBY', shares, change, holder)) <= 0 then
    redis.call('ZREM', shares, holder)
  end
end

local function drop(entry)
  redis.call('DEL', value_key(entry))
  redis.call('ZREM', due, entry)
  redis.call('ZREM', queue(holder_of(entry)), entry)
  local size = redis.call('HGET', sizes, entry)
  if size then
    redis.call('HDEL', sizes, entry)
    resize(holder_of(entry), -size)
  end
end

local function expired(at_most)
  return redis.call('ZRANGEBYSCORE', due, '-inf', math.floor(now_ms), 'LIMIT', 0, at_most)
end

local function next_to_go(own)
  local largest = redis.call('ZREVRANGE', shares, 0, 0, 'WITHSCORES')
  local loser = redis.call('ZSCORE', shares, own) == largest[2] and own or largest[1]
  return loser and redis.call('ZRANGE', queue(loser), 0, 0)[1]
end

-- A Valkey that evicts keys by itself can take part of the books. Then they start anew; old values still expire.
local function books_are_whole(holder)
  local in_use = (tonumber(redis.call('HGET', sizes, 'total')) or 0) > 0
  return redis.call('EXISTS', due, shares) == (in_use and 2 or 0)
    and (not redis.call('ZSCORE', shares, holder) or redis.call('EXISTS', queue(holder)) == 1)
end

local function forget_books()
  for _, entry in ipairs(redis.call('ZRANGE', due, 0, -1)) do redis.call('DEL', queue(holder_of(entry))) end
  redis.call('DEL', sizes, due, shares)
end

function actions.get(entry)
  return redis.call('GET', value_key(entry))
end

function actions.take(entry)
  local value = actions.get(entry)
  drop(entry)
  return value
end

function actions.put(entry, value, life_ms, size, max_bytes)
  local holder = holder_of(entry)
  -- Valkey enforces maxmemory only on a script's first write, and only if that can add data.
  local turn = redis.call('INCR', store .. 'puts')
  if not books_are_whole(holder) then forget_books() end
  drop(entry)
  for _, old in ipairs(expired(16)) do drop(old) end
  redis.call('SET', value_key(entry), value, 'PX', life_ms)
  redis.call('HSET', sizes, entry, size)
  redis.call('ZADD', due, math.ceil(now_ms + life_ms), entry)
  redis.call('ZADD', queue(holder), turn, entry)
  resize(holder, size)
  while tonumber(redis.call('HGET', sizes, 'total')) > tonumber(max_bytes) do
    local old = expired(1)[1] or next_to_go(holder)
    if not old then
      forget_books()
      break
    end
    drop(old)
  end
  return 1
end

function actions.put_if_absent(entry, ...)
  return redis.call('EXISTS', value_key(entry)) == 0 and actions.put(entry, ...)
end

return actions[ARGV[2]](unpack(ARGV, 3))
