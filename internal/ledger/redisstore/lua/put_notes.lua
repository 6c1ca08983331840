-- Keeps notes in one folder. Past the cap, those that expire first go.
--
-- ARGV: the time, the cap in bytes, then the notes. A note is its name, a NUL,
-- its expiry in milliseconds as 15 digits, and its value.

local SWEEP, OVERHEAD = 200, 200

local notes, expiry, sizeKey = KEYS[2], KEYS[3], KEYS[4]
local now, cap = tonumber(ARGV[1]), tonumber(ARGV[2])

local size = tonumber(redis.call('GET', sizeKey) or '')
-- The three keys are of no use apart, and eviction takes one at a time.
if not size or redis.call('ZCARD', notes) ~= redis.call('ZCARD', expiry) then
  redis.call('DEL', notes, expiry)
  size = 0
end
redis.call('SET', sizeKey, size, 'KEEPTTL')

local function remove(name)
  local old = startingWith(notes, name)
  if old then
    redis.call('ZREM', notes, old)
    size = size - #old - OVERHEAD
  end
  redis.call('ZREM', expiry, name)
end

local life = 1
for i = 3, #ARGV do
  local note = ARGV[i]
  local cut = note:find('\0', 1, true)
  local name, expires = note:sub(1, cut), tonumber(note:sub(cut + 1, cut + 15)) / 1000
  remove(name)
  if expires > now then
    redis.call('ZADD', notes, 0, note)
    redis.call('ZADD', expiry, expires, name)
    size, life = size + #note + OVERHEAD, math.max(life, expires - now)
  end
end

for _, name in ipairs(redis.call('ZRANGE', expiry, '-inf', surelyPast(now), 'BYSCORE', 'LIMIT', 0, SWEEP)) do
  remove(name)
end
while size > cap do
  local name = redis.call('ZRANGE', expiry, 0, 0)[1]
  if name then
    remove(name)
  else
    size = 0
  end
end

redis.call('SET', sizeKey, size, 'KEEPTTL')
for i = 2, #KEYS do
  keep(KEYS[i], life)
end
return {}
