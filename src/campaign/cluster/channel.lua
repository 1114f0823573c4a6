-- The steps of the exchange that must be atomic, or that bound what a node receives.
-- luacheck: read globals redis KEYS ARGV

---@type string, string, string, string, string
local stream, about, alive, busy, speeds = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
---@type table<string, function>
local operations = {}

--- Whether the entry `after` is still there, and a page of those that follow it.
---@param after string
---@param limit string the most bytes of an entry; a larger one comes back empty
function operations.read(after, limit)
  local anchored = #redis.call("XRANGE", stream, after, after)
  local page, bytes = {}, 0
  -- Small pages keep the server quick, and its buffers small, when a whole fleet joins at once.
  while #page < 256 and bytes < 256 * 1024 do
    local entry = redis.call("XRANGE", stream, "(" .. after, "+", "COUNT", 1)[1]
    if not entry then
      return { anchored, 1, page }
    end
    local body = entry[2][2]
    after, bytes = entry[1], bytes + #body
    page[#page + 1] = { after, #body <= tonumber(limit) and body or "" }
  end
  return { anchored, 0, page }
end

--- Adds entries and returns their ids, unless the stream has grown past `after`.
---@param after string empty to add them in any case
---@param capacity string the bytes past which the oldest entries go; 0 keeps them all
---@param lifetime string
---@param ... string for each entry, its body and the id of the one that it replaces
function operations.post(after, capacity, lifetime, ...)
  local last = redis.call("XREVRANGE", stream, "+", "-", "COUNT", 1)[1]
  if after ~= "" and after ~= (last and last[1] or "0-0") then
    return {}
  end
  local entries, ids = { ... }, {}
  local bytes = last and tonumber(redis.call("HGET", about, stream)) or 0
  for index = 1, #entries, 2 do
    ids[#ids + 1] = redis.call("XADD", stream, "*", "json", entries[index])
    bytes = bytes + #entries[index]
    if entries[index + 1] ~= "" then
      redis.call("XDEL", stream, entries[index + 1])
    end
  end
  if capacity ~= "0" then
    while bytes > tonumber(capacity) and redis.call("XLEN", stream) > #ids do
      local oldest = redis.call("XRANGE", stream, "-", "+", "COUNT", 1)[1]
      redis.call("XDEL", stream, oldest[1])
      bytes = bytes - #oldest[2][2]
    end
    redis.call("HSET", about, stream, bytes)
  end
  redis.call("EXPIRE", stream, lifetime)
  return ids
end

--- Notes how a node is doing, and returns how many are alive and how many are busy.
---@param lifetime string
---@param lease string the seconds for which the node counts as alive; 0 as it leaves
---@param node string
---@param is_busy string
---@param speed string
---@param harness string
---@param calls string those since its last beat
---@param branches string
function operations.beat(lifetime, lease, node, is_busy, speed, harness, calls, branches)
  local now = tonumber(redis.call("TIME")[1])
  redis.call("ZADD", alive, now + lease, node)
  redis.call("ZADD", busy, now + lease * is_busy, node)
  redis.call("ZADD", speeds, speed, node)
  for _, gone in ipairs(redis.call("ZRANGEBYSCORE", alive, "-inf", now)) do
    redis.call("ZREM", speeds, gone)
  end
  redis.call("ZREMRANGEBYSCORE", alive, "-inf", now)
  redis.call("ZREMRANGEBYSCORE", busy, "-inf", now)
  local known = tonumber(redis.call("HGET", about, "branches")) or 0
  redis.call("HSET", about, "harness", harness, "branches", math.max(known, tonumber(branches)))
  redis.call("HINCRBY", about, "calls", calls)
  for _, key in ipairs(KEYS) do
    redis.call("EXPIRE", key, lifetime)
  end
  return { redis.call("ZCARD", alive), redis.call("ZCARD", busy) }
end

--- The harness, calls, branches and length of the stream, and each live node with its speed.
function operations.survey()
  local nodes, now = {}, redis.call("TIME")[1]
  for _, node in ipairs(redis.call("ZRANGEBYSCORE", alive, "(" .. now, "+inf", "LIMIT", 0, 100000)) do
    nodes[#nodes + 1] = { node:sub(1, 100), tonumber(redis.call("ZSCORE", speeds, node)) or 0 }
  end
  local facts = redis.call("HMGET", about, "harness", "calls", "branches")
  local harness, calls, branches = facts[1] or "", tonumber(facts[2]), tonumber(facts[3])
  return { harness:sub(1, 1000), calls or 0, branches or 0, redis.call("XLEN", stream), nodes }
end

return operations[ARGV[1]](unpack(ARGV, 2))
