-- Gives the routes of an Ingress the timeout in its annotation, such as `example.com/timeout: 90s`.
-- Run it with: moonloop run --controllers ingress --scripts examples/ingress-timeout
local ANNOTATION = "example.com/timeout"

local M = {}

---@param virtual_service ml.Object
---@param ingress ml.Object
---@param ctx ml.Context
---@return ml.Object
function M.virtual_service(virtual_service, ingress, ctx)
  local timeout = ingress.metadata.annotations[ANNOTATION]
  if not timeout then
    return virtual_service
  end
  -- Raising would stop every change to this Ingress's routes, which is too much for a typo.
  if not timeout:find("^[1-9]%d*s$") then
    local message = ("%s is %q, and must be whole seconds, such as 90s"):format(ANNOTATION, timeout)
    ctx:event("Warning", "InvalidTimeout", message)
    return virtual_service
  end
  for _, route in ipairs(virtual_service.spec.http or {}) do
    route.timeout = timeout
  end
  return virtual_service
end

return M
