-- Ends a request to the in-memory server with a failure Status.

local REASONS = {
  [400] = "BadRequest",
  [401] = "Unauthorized",
  [403] = "Forbidden",
  [404] = "NotFound",
  [405] = "MethodNotAllowed",
  [409] = "Conflict",
  [410] = "Expired",
  [415] = "UnsupportedMediaType",
  [422] = "Invalid",
  [429] = "TooManyRequests",
  [500] = "InternalError",
  [503] = "ServiceUnavailable",
  [504] = "Timeout",
}

local M = {}

---@param code integer
---@param message string
---@param reason? string by default the usual one for `code`
---@return table status
function M.status(code, message, reason)
  return {
    apiVersion = "v1",
    kind = "Status",
    metadata = {},
    status = "Failure",
    code = code,
    reason = reason or REASONS[code],
    message = message,
  }
end

---@param code integer
---@param format string
---@param ... any
---@return any never
function M.with(code, format, ...)
  error(M.status(code, format:format(...)))
end

return M
