-- One node's round: its presence, its share of the shards, and all of its locks.
--
-- KEYS: a lock for each shard, then the nodes, then since when Redis has been in unbroken use.
-- ARGV: the node's token; a lock's life in ms; '1' if the node wants a share; a letter of `Claim` for each shard.
-- Returns the share, the tokens of the nodes that want one, and for each shard 'M' if its lock is this node's.

local token, life, wants_share, claims = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1', ARGV[4]
local shards = #claims
local nodes_key, since_key = KEYS[shards + 1], KEYS[shards + 2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- After Redis was emptied, restarted or out of reach, a missing lock says nothing of its holder.
-- Every holder gets one lock's life to come back before its shards can be taken. A shard that seems
-- to have no holder waits until the node has looked again.
local since = math.min(tonumber(redis.call('GET', since_key)) or now, now)
local waits = { O = 0, F = life / 3, T = life }

redis.call('ZREMRANGEBYSCORE', nodes_key, '-inf', now)
if wants_share then
  redis.call('SET', since_key, since, 'PX', math.floor(life / 2))
  redis.call('ZADD', nodes_key, now + life, token)
  redis.call('PEXPIRE', nodes_key, life)
else
  redis.call('ZREM', nodes_key, token)
end
local nodes, share = redis.call('ZRANGE', nodes_key, 0, -1), 0
table.sort(nodes)
for rank, node in ipairs(nodes) do
  if node == token then
    share = math.floor(shards / #nodes) + (rank <= shards % #nodes and 1 or 0)
  end
end

local owners, count = redis.call('MGET', unpack(KEYS, 1, shards)), 0

-- Renews or takes, up to `most` in all, the locks of the shards that `wanted` picks.
local seen = {}
local function lock(most, wanted)
  for shard = 1, shards do
    local owner = owners[shard]
    if not seen[shard] and (not owner or owner == token) and wanted(claims:sub(shard, shard), owner) then
      seen[shard] = true
      if count >= most then
        if owner then redis.call('DEL', KEYS[shard]) end
        owners[shard] = false
      else
        if owner then
          redis.call('PEXPIRE', KEYS[shard], life)
        else
          redis.call('SET', KEYS[shard], token, 'NX', 'PX', life)
        end
        owners[shard], count = token, count + 1
      end
    end
  end
end

lock(shards, function(claim) return claim == 'S' end)
lock(share, function(_, owner) return owner end)
for _, kind in ipairs({ 'O', 'F', 'T' }) do
  lock(share, function(claim) return claim == kind and now - since >= waits[kind] end)
end

local locks = {}
for shard = 1, shards do
  locks[shard] = owners[shard] == token and 'M' or '-'
end
return { share, nodes, table.concat(locks) }
