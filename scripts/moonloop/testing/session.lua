-- What joins the kit to `moonloop test`, which lends it the host and says when a spec ends.

---@class ml.testing.Host
---@field native host.native
---@field load fun(options: host.LoadOptions): host.Script?, string?
---@field overlay host.Overlay
---@field trace? boolean

local M = {}

---@type ml.testing.Host?
local host
---@type table<ml.testing.Faults, true>
local in_use = {}

---@param lent ml.testing.Host
function M.open(lent)
  host = lent
end

---@return ml.testing.Host
function M.host()
  return host or error("moonloop.testing works only under `moonloop test`", 0)
end

---@param faults ml.testing.Faults
function M.use(faults)
  in_use[faults] = true
end

---Ends a spec, and gives what it left unsaid about its controllers' errors.
---@return string?
function M.close_spec()
  local problem
  for faults in pairs(in_use) do
    local complaint, debt = faults:complaint(), faults:debt()
    problem = problem or complaint or debt
  end
  in_use = {}
  return problem
end

return M
