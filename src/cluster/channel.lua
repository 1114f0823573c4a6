-- The steps of the exchange that must be atomic, or that bound what a node receives.
-- luacheck: read globals redis KEYS ARGV

---@type string, string, string, string, string
local stream, about, alive, busy, speeds = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
---@type table<string, function>
local operations = {}

--- Runs a command. On an error, adds the command's name, which the server's message lacks.
---@param command string
---@param ... string|number
local function call(command, ...)
  local reply = redis.pcall(command, ...)
  if type(reply) == "table" and reply.err then
    error(reply.err .. " (in " .. command .. ")", 0)
  end
  return reply
end

--- Returns whether the entry `after` still exists, whether the page is the last, and the page.
---@param after string
---@param limit string the most bytes of an entry; a larger one comes back empty
function operations.read(after, limit)
  local anchored = #call("XRANGE", stream, after, after)
  local page, bytes = {}, 0
  -- Small pages keep the server quick, and its buffers small, when a whole fleet joins at once.
  while #page < 256 and bytes < 256 * 1024 do
    local entry = call("XRANGE", stream, "(" .. after, "+", "COUNT", 1)[1]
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
---@param after string empty to add the entries unconditionally
---@param capacity string the stream's most bytes, kept by deleting the oldest entries; 0 for no limit
---@param lifetime string
---@param ... string for each entry, its body and the id of the one that it replaces
function operations.post(after, capacity, lifetime, ...)
  local last = call("XREVRANGE", stream, "+", "-", "COUNT", 1)[1]
  if after ~= "" and after ~= (last and last[1] or "0-0") then
    return {}
  end
  local entries, ids = { ... }, {}
  local bytes = last and tonumber(call("HGET", about, stream)) or 0
  for index = 1, #entries, 2 do
    ids[#ids + 1] = call("XADD", stream, "*", "json", entries[index])
    bytes = bytes + #entries[index]
    if entries[index + 1] ~= "" then
      call("XDEL", stream, entries[index + 1])
    end
  end
  if capacity ~= "0" then
    while bytes > tonumber(capacity) and call("XLEN", stream) > #ids do
      local oldest = call("XRANGE", stream, "-", "+", "COUNT", 1)[1]
      call("XDEL", stream, oldest[1])
      bytes = bytes - #oldest[2][2]
    end
    call("HSET", about, stream, bytes)
  end
  call("EXPIRE", stream, lifetime)
  return ids
end

--- Records a node's heartbeat, and returns how many nodes are alive and how many are busy.
---@param lifetime string
---@param lease string the seconds for which the node counts as alive; 0 as it leaves
---@param node string
---@param is_busy string
---@param speed string
---@param harness string
---@param calls string the calls since the node's last heartbeat
---@param branches string
function operations.beat(lifetime, lease, node, is_busy, speed, harness, calls, branches)
  local now = tonumber(call("TIME")[1])
  call("ZADD", alive, now + lease, node)
  call("ZADD", busy, now + lease * is_busy, node)
  call("ZADD", speeds, speed, node)
  for _, gone in ipairs(call("ZRANGEBYSCORE", alive, "-inf", now)) do
    call("ZREM", speeds, gone)
  end
  call("ZREMRANGEBYSCORE", alive, "-inf", now)
  call("ZREMRANGEBYSCORE", busy, "-inf", now)
  local known = tonumber(call("HGET", about, "branches")) or 0
  call("HSET", about, "harness", harness, "branches", math.max(known, tonumber(branches)))
  call("HINCRBY", about, "calls", calls)
  for _, key in ipairs(KEYS) do
    call("EXPIRE", key, lifetime)
  end
  return { call("ZCARD", alive), call("ZCARD", busy) }
end

--- The harness, calls, branches and length of the stream, and each live node with its speed.
function operations.summary()
  local nodes, now = {}, call("TIME")[1]
  for _, node in ipairs(call("ZRANGEBYSCORE", alive, "(" .. now, "+inf", "LIMIT", 0, 100000)) do
    nodes[#nodes + 1] = { node:sub(1, 100), tonumber(call("ZSCORE", speeds, node)) or 0 }
  end
  local facts = call("HMGET", about, "harness", "calls", "branches")
  local harness, calls, branches = facts[1] or "", tonumber(facts[2]), tonumber(facts[3])
  return { harness:sub(1, 1000), calls or 0, branches or 0, call("XLEN", stream), nodes }
end

--- Deletes the keys, with a command that a campaign needs anyway.
function operations.clear()
  for _, key in ipairs(KEYS) do
    call("EXPIRE", key, 0)
  end
end

--- Runs a short campaign that uses every command above, and then deletes the campaign's keys.
function operations.probe()
  local passed, problem = pcall(function()
    operations.post("", "1", "60", "first", "")
    operations.post("", "1", "60", "second", "")
    operations.read("0-0", "1")
    operations.beat("60", "60", "node", "0", "0", "harness", "0", "0")
    operations.summary()
    operations.beat("60", "0", "node", "0", "0", "harness", "0", "0")
  end)
  operations.clear()
  if not passed then
    error(problem, 0)
  end
end

-- Return errors rather than raise them, or the server adds the script's hash and line number.
local passed, reply = pcall(operations[ARGV[1]], unpack(ARGV, 2))
if passed then
  return reply
end
return redis.error_reply(tostring(reply))
