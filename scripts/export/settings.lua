-- The settings, with the variables that kube-service-exporter reads.

local Kv = require("lib.consul.kv")
local consul = require("lib.consul")
local keys = require("export.keys")
local node_list = require("export.node_list")

---@param text string
---@return string? problem
local function check_key_part(text)
  if not Kv.is_usable(text) then
    return "must not be empty, nor have an empty, . or .. segment between slashes"
  end
end

---@param number number
---@return string? problem
local function check_count(number)
  if number < 0 or number % 1 ~= 0 then
    return "must be a whole number, 0 or more"
  end
end

return consul.settings({
  ["cluster-id"] = {
    help = "This cluster's name in Consul. No other cluster may use it with the same kv-prefix.",
    env = "KSE_CLUSTER_ID",
    required = true,
    check = check_key_part,
  },
  ["kv-prefix"] = {
    help = "The folder of all keys.",
    env = "KSE_CONSUL_KV_PREFIX",
    default = "kube-service-exporter",
    check = check_key_part,
  },
  ["key-template"] = {
    help = "The middle of each entry's key: text, {{ id }} and fields such as {{ .LoadBalancerClass }}.",
    env = "KSE_SERVICES_KEY_TEMPLATE",
    default = keys.DEFAULT_TEMPLATE,
    check = keys.check_template,
  },
  namespaces = {
    help = "Export only from these namespaces, separated by white space.",
    env = "KSE_NAMESPACE_LIST",
    default = "",
    check = function(text)
      local stray = text:match("[^%l%d%s-]")
      return stray and ("must be namespaces separated by white space, but has '%s'"):format(stray)
    end,
  },
  ["services-enabled"] = {
    help = "Also register each entry with the Consul agent.",
    env = "KSE_SERVICES_ENABLED",
    default = false,
  },
  ["node-selector"] = {
    help = "Label selectors for the Nodes to list, best first, separated by semicolons.",
    env = "KSE_NODE_SELECTOR",
    default = "",
    check = node_list.check_selectors,
  },
  ["min-nodes"] = {
    help = "A selector is preferred to later ones while it has more usable Nodes than this.",
    env = "KSE_MIN_SELECTOR_NODES",
    default = 1,
    check = check_count,
  },
  ["unready-grace-period"] = {
    help = "How long a listed Node stays listed after it turns unready.",
    type = "duration",
    default = "0s",
  },
  ["max-requeue-count"] = {
    help = "Failures in a row that are logged as warnings; later ones are errors. Retries never end.",
    env = "KSE_MAX_REQUEUE_COUNT",
    default = 5,
    check = check_count,
  },
  ["resync-minutes"] = {
    help = "How often everything is compared, though no change was seen; 0 is never.",
    env = "KSE_SERVICE_RESYNC_PERIOD",
    default = 15,
    check = function(minutes)
      return minutes < 0 and "must not be negative" or nil
    end,
  },
  ["pod-name"] = { help = "The value of the lock key while it is held.", env = "KSE_POD_NAME", default = "" },
  datacenter = { help = "The Consul datacenter of all keys but the lock.", env = "KSE_CONSUL_DATACENTER" },
  ["consul-host"] = { env = "KSE_CONSUL_HOST" },
  ["consul-port"] = { env = "KSE_CONSUL_PORT" },
})
