-- Knative's probes: a route stamps them with its version, and whatever it leads to echoes that.
local api = require("lib.knative.api")

local M = {}

-- A gateway pod usually learns of a route sooner than this.
local PATIENCE = 5

---Its headers are its own, so a hook may edit them.
---@param version string
---@param targets ml.ProbeTarget[]
---@param max_retry number
---@param others? ml.ProbeRule[] for other answers, which by default are asked for again
---@return ml.Probe
function M.request(version, targets, max_retry, others)
  return {
    version = version,
    targets = targets,
    headers = {
      ["User-Agent"] = "Knative-Ingress-Probe",
      ["K-Network-Probe"] = "probe",
      [api.HASH_HEADER] = api.HASH_OVERRIDE,
    },
    max_retry = max_retry,
    patience = PATIENCE,
    accept = {
      { status = 200, headers = { [api.HASH_HEADER] = version }, pass = true },
      { status = 200, headers = { [api.HASH_HEADER] = false }, pass = true },
      unpack(others or {}),
    },
  }
end

---@param ctx ml.Context
---@param failures? ml.ProbeFailure[]
function M.warn(ctx, failures)
  if failures then
    local first = failures[1]
    local message = ("The probe of gateway pod %s keeps failing: %s"):format(first.target, first.error)
    local more = failures[2] and (" (and %d more)"):format(#failures - 1) or ""
    ctx:event("Warning", "ProbeFailed", message .. more)
  end
end

return M
