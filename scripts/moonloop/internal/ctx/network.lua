-- The calls that reach beyond Kubernetes: http, stream and the prober.
local errors = require("moonloop.internal.util.errors")
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local native = require("moonloop.internal.native.sandbox")
local schema = require("moonloop.internal.util.schema")
local tables = require("moonloop.internal.util.tables")

local M = {}

local TIMEOUT = 30
local SHOWN_BODY = 2048
---Failures of a call that are not its server's.
local OWN_DOING = { HeldBack = true, Interrupted = true, NotLeader = true, Invalid = true, TooLarge = true }
local text = schema.string
local REQUEST = {
  url = text,
  method = text,
  headers = schema.headers,
  body = text,
  timeout = schema.period,
  tls = schema.table,
  proxy = schema.either(text, schema.one_of(false)),
  sigv4 = schema.table,
  readonly = schema.boolean,
  interruptible = schema.boolean,
  deletes = schema.count,
  stand_in = schema.table,
}
local TLS = {
  ca_file = text,
  ca_path = text,
  ca = text,
  cert_file = text,
  cert = text,
  key_file = text,
  key = text,
  server_name = text,
  insecure = schema.boolean,
}
local STAND_IN = { status = schema.count, headers = schema.table, body = text }
local SIGV4 = { region = text, service = text, access_key = text, secret_key = text, session_token = text }

---@param request ml.HttpRequest
---@return string
local function header_lines(request)
  local headers, lines = tables.shallow(request.headers), {}
  if request.sigv4 and request.sigv4.session_token then
    headers["X-Amz-Security-Token"] = request.sigv4.session_token
  end
  for name, value in tables.sorted_pairs(headers) do
    schema.check_header(name, value)
    lines[#lines + 1] = name .. ": " .. value .. "\n"
  end
  return table.concat(lines)
end

---@param url string
---@return string
local function without_user(url)
  return (url:gsub("//[^/?#]*@", "//"))
end

---@param lines string
---@return table<string, string>
local function parse_headers(lines)
  local headers = {}
  for name, value in lines:gmatch("([^:\n]+): ?([^\n]*)") do
    headers[name] = headers[name] and headers[name] .. ", " .. value or value
  end
  return headers
end

---What `diff` shows of a call.
---@param request ml.HttpRequest
---@param harm? string
---@return table
local function details_of(request, harm)
  local body = request.body or ""
  local shown = #body <= SHOWN_BODY and pcall(json.encode, body) and body or nil
  return { url = without_user(request.url), body = shown, harm = harm }
end

---@async
---@param ctx ml.internal.Context
---@param request ml.HttpRequest
---@param on_chunk? fun(chunk: string): boolean?
---@return ml.HttpResponse?
---@return ml.Error?
local function exchange(ctx, request, on_chunk)
  schema.check("the request", request, REQUEST)
  schema.value("the request: url", request.url, text)
  schema.check("tls", request.tls or {}, TLS)
  schema.check("sigv4", request.sigv4 or {}, SIGV4)
  schema.check("stand_in", request.stand_in or {}, STAND_IN)
  local sent = tables.shallow(request) --[[@as table]]
  sent.headers, sent.stream = header_lines(request), on_chunk ~= nil
  sent.method = request.method and request.method:upper()
  sent.timeout = request.timeout or not on_chunk and TIMEOUT or nil
  sent.proxy = request.proxy == false and "" or request.proxy

  -- A query or a user's name may hold a credential.
  local method, place = sent.method or "GET", without_user(request.url:match("^[^?]*"))
  local only_reads = request.readonly or method == "GET" or method == "HEAD"
  if ctx._only and not only_reads then
    error(("a handler only reads, so it cannot send a %s without readonly = true"):format(method), 0)
  end
  local harm = (request.deletes or 0) > 0
      and ("%s %s %s"):format(
        method,
        place,
        hash.sha256(request.url .. "\n" .. (request.body or "")):sub(1, 16)
      )
    or nil
  local refusal = harm and native.approve(harm, request.deletes)
  if refusal then
    native.step("skip", method, nil, nil, place, "stopped by the brake")
    return nil, errors.new("Braked", refusal)
  end

  local call = native.http(sent)
  local piece, status, body, headers, address = call:read()
  while piece ~= false do
    if piece and on_chunk and on_chunk(status) == false then
      call:stop()
    end
    piece, status, body, headers, address = call:read()
  end
  call:close()
  local held_back, stand_in = not status and body == "HeldBack", request.stand_in
  local type = only_reads and "read" or "write"
  local details = held_back and details_of(request, harm) or nil
  native.step(type, method, nil, nil, place, tostring(status or body), request.deletes, details)
  if status and (status >= 500 or status == 429) or not status and not OWN_DOING[body] then
    native.outage()
  end
  if status then
    return { status = status, body = body, headers = parse_headers(headers), address = address }
  elseif held_back and stand_in then
    return {
      status = stand_in.status or 200,
      body = stand_in.body or "",
      headers = tables.shallow(stand_in.headers),
    }
  end
  ctx._uncertain = ctx._uncertain or held_back
  return nil, errors.new(body, headers)
end

---@async
---@param ctx ml.internal.Context
---@param request ml.HttpRequest
---@return ml.HttpResponse?
---@return ml.Error?
function M.http(ctx, request)
  return exchange(ctx, request)
end

---@async
---@param ctx ml.internal.Context
---@param request ml.HttpRequest
---@param on_chunk fun(chunk: string): boolean?
---@return ml.HttpResponse?
---@return ml.Error?
function M.stream(ctx, request, on_chunk)
  schema.value("the second argument of ctx:stream", on_chunk, schema.fn)
  return exchange(ctx, request, on_chunk)
end

---@param probe ml.Probe?
---@return boolean
function M.probe(_, probe)
  local ready, problem = native.probe(probe and json.encode(probe))
  if ready == nil then
    error("ctx:probe: " .. tostring(problem), 0)
  end
  return ready
end

---@return string?
---@return boolean
---@return ml.ProbeFailure[]?
function M.probing()
  local version, ready, failures = native.probing()
  if failures then
    return version, ready, (json.decode(failures))
  end
  return version, ready
end

---@param ip string
function M.excuse(_, ip)
  schema.value("the address", ip, text)
  native.excuse(ip)
end

return M
