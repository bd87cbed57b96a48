-- Rules return a fault, or nil when all is well. Either becomes a condition.
local M = {}

---@class gateway.Fault
---@field reason string
---@field message string names the culprit

---@param reason string
---@param format string
---@param ... any
---@return gateway.Fault
function M.fault(reason, format, ...)
  return { reason = reason, message = format:format(...) }
end

---False with the fault's reason, or else True with its own name as the reason.
---@param kind string the condition's type
---@param fault gateway.Fault?
---@param message string for when there is no fault
---@return ml.Condition
function M.condition(kind, fault, message)
  return {
    type = kind,
    status = fault and "False" or "True",
    reason = fault and fault.reason or kind,
    message = fault and fault.message or message,
  }
end

return M
