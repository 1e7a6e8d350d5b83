-- wrk script: POST /v1/rank for users with 15 features each.
-- Arguments: the key, and `rotating`, `paced` (rotating, with a pause after each reply), `clicking` (rotating users
-- who click) or `new` (ever-new users who click).

local ROTATION, CLICK_EVERY = 10000, 25
local headers, features, requests, count = {}, {}, {}, 0
local click, ever_new, prefix

local function rank(user, index)
  local body = '{"modules":[{"id":"front","slots":4}],"user":{"id":"' .. user .. '","features":' .. features[index] .. "}}"
  return wrk.format("POST", "/v1/rank", headers, body)
end

local function draw_features()
  local parts = {
    ('"age":%d'):format(math.random(14, 80)),
    ('"gender":"%s"'):format(math.random(2) == 1 and "female" or "male"),
    ('"city":"city%d"'):format(math.random(300)),
  }
  for feature = 4, 15 do
    local value = feature % 3 == 0 and ("%.3f"):format(math.random()) or ('"v%d"'):format(math.random(50))
    parts[feature] = ('"f%d":%s'):format(feature, value)
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

function init(arguments)
  headers["Authorization"], headers["Content-Type"] = "Bearer " .. arguments[1], "application/json"
  ever_new, prefix = arguments[2] == "new", "new" .. os.time() .. "-"
  for index = 1, ROTATION do
    features[index] = draw_features()
    requests[index] = rank("user" .. index, index)
  end
  -- wrk does the work behind these hooks only if they are defined.
  if not (ever_new or arguments[2] == "clicking") then response = nil end
  if arguments[2] ~= "paced" then delay = nil end
end

function request()
  if click then
    local event = click
    click = nil
    return wrk.format("POST", "/v1/events", headers, event)
  end
  count = count + 1
  local index = count % ROTATION + 1
  return ever_new and rank(prefix .. count, index) or requests[index]
end

function response(_, _, body)
  if math.random(CLICK_EVERY) > 1 then return end
  local visit, item = body:match('"visit":"(.-)".-"items":%[{"id":"(.-)"')
  click = visit and ('[{"visit":"%s","type":"click","module":"front","item":"%s"}]'):format(visit, item)
end

function delay()
  return 1
end

function done(summary, latency)
  local errors = summary.errors
  print(('{"rate":%f,"p99_ms":%f,"errors":%d}'):format(
    summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
