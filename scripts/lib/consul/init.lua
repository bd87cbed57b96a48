-- A client for Consul's keys, sessions and local agent. Calls return nil and an error on failure.
--
--   settings = consul.settings({ ... }),
--   local entry, err = consul.connect(ctx).kv:get("some/key")

local Agent = require("lib.consul.agent")
local Kv = require("lib.consul.kv")
local Sessions = require("lib.consul.sessions")
local Transport = require("lib.consul.transport")
local config = require("lib.consul.config")

local M = {}

M.settings = config.settings

---@class consul.Client
---@field kv consul.Kv
---@field sessions consul.Sessions
---@field agent consul.Agent

---A client for this pass, from the settings that `consul.settings` declares. Nothing is sent yet.
---@param ctx ml.Context
---@param options? { datacenter?: string } where keys are, if not in the agent's own datacenter
---@return consul.Client
function M.connect(ctx, options)
  local transport = Transport.new(ctx, config.resolve(ctx.settings))
  return {
    kv = Kv.new(transport, options and options.datacenter),
    sessions = Sessions.new(transport),
    agent = Agent.new(transport),
  }
end

return M
