-- Reads part of the sorted set KEYS[2], in a reply of bounded size.
--
-- ARGV: the longest member that is not junk; then what follows the key in ZRANGE.
-- With WITHSCORES, members and scores alternate, so the reply is cut between pairs.

local PAGE_BYTES = 2 ^ 20

local longest, page, size = tonumber(ARGV[1]), {}, 0
for i, item in ipairs(redis.call('ZRANGE', KEYS[2], unpack(ARGV, 2))) do
  page[i] = item:sub(1, longest)
  size = size + #page[i]
  if size > PAGE_BYTES and i % 2 == 0 then
    break
  end
end
return page
