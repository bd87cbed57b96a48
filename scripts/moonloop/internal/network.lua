-- The calls that reach beyond Kubernetes: http, stream and the prober.
local controller = require("moonloop.internal.controller")
local core = require("moonloop.internal.core")
local errors = require("moonloop.internal.errors")
local json = require("moonloop.json")
local schema = require("moonloop.internal.schema")
local tables = require("moonloop.internal.tables")

local M = {}

local TIMEOUT = 30
local SHOWN_BODY = 2048
local text = schema.string
local REQUEST = {
  url = text,
  method = text,
  headers = schema.each(schema.either(text, schema.number), "a table of header names and values"),
  body = text,
  timeout = schema.period,
  tls = schema.table,
  proxy = schema.either(text, schema.one_of(false)),
  sigv4 = schema.table,
  readonly = schema.boolean,
  interruptible = schema.boolean,
  deletes = schema.count,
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
local SIGV4 = { region = text, service = text, access_key = text, secret_key = text, session_token = text }

---@param request ml.HttpRequest
---@return string
local function header_lines(request)
  local headers, lines = tables.shallow(request.headers), {}
  if request.sigv4 and request.sigv4.session_token then
    headers["X-Amz-Security-Token"] = request.sigv4.session_token
  end
  for name, value in tables.sorted_pairs(headers) do
    if not name:find("^[%w!#$%%&'*+.^_`|~-]+$") or tostring(value):find("[%z\r\n]") then
      error(("the header %q has a line break, or a character that no name may have"):format(name), 0)
    end
    lines[#lines + 1] = name .. ": " .. value .. "\n"
  end
  return table.concat(lines)
end

---@param url string
---@return string
local function without_user(url)
  return (url:gsub("//[^/@]*@", "//"))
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

---@param ctx ml.internal.Context
---@param request ml.HttpRequest
local function note_held_back(ctx, request)
  ctx._uncertain = true
  local note = {
    type = "http",
    method = request.method,
    url = without_user(request.url),
    deletes = request.deletes,
  }
  local body = controller.input.details and request.body
  note.body = body and #body <= SHOWN_BODY and pcall(json.encode, body) and body or nil
  core.note(json.encode(note))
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
  if controller.input.rehearsal and (request.interruptible or on_chunk and not request.timeout) then
    core.halt()
  end
  local sent = tables.shallow(request) --[[@as table]]
  sent.headers, sent.stream = header_lines(request), on_chunk ~= nil
  sent.method = request.method and request.method:upper()
  sent.timeout = request.timeout or not on_chunk and TIMEOUT or nil
  sent.proxy = request.proxy == false and "" or request.proxy

  local call = core.http(sent)
  local piece, status, body, headers, address = call:read()
  while piece ~= false do
    if piece and on_chunk and on_chunk(status) == false then
      call:stop()
    end
    piece, status, body, headers, address = call:read()
  end
  call:close()
  local reads = request.readonly or not sent.method or sent.method == "GET" or sent.method == "HEAD"
  -- A query or a user's name may hold a credential.
  local place = without_user(request.url:match("^[^?]*"))
  core.trace(reads and "r" or "w", sent.method or "GET", " ", place, ": ", tostring(status or body))
  if status then
    return { status = status, body = body, headers = parse_headers(headers), address = address }
  elseif body == "HeldBack" then
    note_held_back(ctx, request)
  end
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

---@param ctx ml.internal.Context
---@param probe ml.Probe?
---@return boolean
function M.probe(ctx, probe)
  local ready, problem = core.probe(probe and json.encode(probe))
  if ready == nil then
    error("ctx:probe: " .. tostring(problem), 0)
  elseif probe and ctx.dry_run and not ready then
    local version, passed = core.probing()
    return version == probe.version and passed
  end
  return ready
end

---@return string?
---@return boolean
function M.probing()
  return core.probing()
end

---@param ip string
function M.excuse(_, ip)
  schema.value("the address", ip, text)
  core.excuse(ip)
end

return M
