-- Claims KEYS[2] for the token ARGV[1], for ARGV[2] milliseconds, and replies with
-- its holder's token. A call that is repeated on the way thus gets the same answer.

redis.call('SET', KEYS[2], ARGV[1], 'NX', 'PX', ARGV[2])
return { redis.call('GETRANGE', KEYS[2], 0, 63) }
