-- Answers a call to an endpoint. Its texts may be any bytes, so they travel in base64.
local base64 = require("moonloop.base64")
local controller = require("moonloop.internal.controller")
local json = require("moonloop.json")
local schema = require("moonloop.internal.util.schema")

local RESPONSE = {
  status = {
    "a whole number from 200 to 599",
    function(value)
      return schema.count[2](value) and value >= 200 and value <= 599
    end,
  },
  headers = schema.headers,
  body = schema.either(schema.string, schema.table),
}

---@param encoded table<string, string>
---@return table<string, string>
local function decode_all(encoded)
  local map = {}
  for name, value in pairs(encoded) do
    map[base64.decode(name)] = base64.decode(value)
  end
  return map
end

---@param response ml.EndpointResponse
---@return table<string, string>
local function headers_of(response)
  local headers = {}
  for name, value in pairs(response.headers or {}) do
    schema.check_header(name, value)
    headers[name:lower()] = tostring(value)
  end
  -- A browser must not take an echo of the request for a page.
  headers["content-type"] = headers["content-type"]
    or type(response.body) == "table" and "application/json"
    or response.body and "text/plain; charset=utf-8"
  return headers
end

---@async
---@param ctx ml.internal.Context
---@param handler { fn: function }
---@param text string from `calls.ask_endpoint`
---@return string reply
return function(ctx, handler, text)
  local request, wakes = json.decode(text), {}
  request.query, request.headers = decode_all(request.query), decode_all(request.headers)
  request.body = base64.decode(request.body)
  local enqueue = ctx.enqueue
  function ctx.enqueue(self, reconciler, namespace, name)
    enqueue(self, reconciler, namespace, name)
    local target = controller.reconcilers[reconciler]
    local key = (target.kind or target.topics) and ("%s %s"):format(target.kind and namespace or "", name)
    wakes[#wakes + 1] = { reconciler = reconciler, key = key or "" }
  end

  local response, err = handler.fn(ctx, request)
  if not response and err then
    error(err, 0)
  end
  response = response == nil and { status = 204 } or response
  schema.check("what handle returns", response, RESPONSE)
  local body = type(response.body) == "table" and json.encode(response.body) or response.body or ""
  return json.encode({
    status = response.status or 200,
    headers = headers_of(response),
    body = base64.encode(body --[[@as string]]),
    wakes = json.array(wakes),
  })
end
