-- moonloop rbac
local failure = require("host.failure")
local flags = require("cli.flags")
local leadership = require("host.leadership")
local native = require("host.native")
local needs = require("host.rbac.needs")
local resources = require("host.rbac.resources")
local rights = require("host.rbac.rights")
local roles = require("host.rbac.roles")
local setups = require("host.setup")
local sources = require("host.sources")
local tables = require("moonloop.internal.tables")

local GUESS = 'warning: no cluster says what %s is, so it is taken to be %s, with the plural "%s". '
  .. "Declare it with plural, and cluster_wide if it is, or give --kubeconfig.\n"

---@param options table
---@return fun(): host.Engine? connect nil if no cluster is configured
local function connector(options)
  local engine, err
  return function()
    if not engine and not err then
      engine, err = native.connect(options.kubeconfig, options.context)
      failure.check(engine or not (options.kubeconfig or options.context), err)
    end
    return engine
  end
end

---@async
---@param wanted host.Rights
---@param script host.Script
---@param options table
---@param connect fun(): host.Engine?
local function add_script(wanted, script, options, connect)
  local known = resources.of(script.manifest.entries)
  resources.confirm(known, connect)
  for kind, resource in tables.sorted_pairs(known) do
    if resource.guessed then
      local scope = resource.cluster_wide and "cluster-wide" or "namespaced"
      io.stderr:write(GUESS:format(kind, scope, resource.plural))
    end
  end
  needs.add_controller(wanted, script.manifest.entries, known, options.dry_run)
end

---Where a pod with that account keeps its Lease. If that is unknown, any namespace will do, unless
---the roles are to be narrow.
---@param options table
---@param connect fun(): host.Engine?
---@return string?
local function lease_namespace(options, connect)
  local namespace = options.lease_namespace or (options.service_account or {}).namespace
  if not namespace then
    local engine = options.namespace and connect()
    namespace = engine and engine:home() or options.namespace and "default"
    local warning = "warning: the Lease is allowed in %s. Give --lease-namespace or --service-account.\n"
    io.stderr:write(warning:format(namespace and "the namespace " .. namespace or "every namespace"))
  end
  return namespace
end

---@async
---@param options table
local function run(options)
  native.configure_log("error", false)
  local overlay = failure.check(sources.from_folder(options.scripts))
  options.controllers = options.controllers or sources.controllers(overlay)
  if not options.controllers[1] then
    error(failure.usage("give --controllers A,B, or --scripts with a folder that has a controller"))
  end
  local setup, wanted, connect = setups.from_flags(options), rights.new(), connector(options)
  setup:check_names(options.controllers, overlay)
  for _, name in ipairs(options.controllers) do
    add_script(wanted, setup:require(name, overlay, nil, { lenient = true }), options, connect)
  end
  if options.leader_elect and not options.dry_run then
    needs.add_lease(wanted, lease_namespace(options, connect), leadership.lease_name(options))
  end
  if options.scripts_configmap then
    needs.add_configmap(wanted, options.scripts_configmap, options.dry_run)
  end
  local name = options.name or leadership.lease_name({ controllers = options.controllers })
  io.stdout:write(roles.documents(wanted, name, options.service_account))
end

---@type cli.Flag[]
local FLAGS = {
  { name = "name", value = "NAME", help = "of the roles; by default moonloop- and the controllers' names" },
  {
    name = "service-account",
    value = "NAMESPACE/NAME",
    type = "object",
    help = "also print bindings of the roles to this account",
  },
  flags.common.controllers,
}
for _, flag in ipairs(require("cli.run").flags) do
  FLAGS[#FLAGS + 1] = flag.name ~= "controllers" and flag or nil
end

---@type cli.Command
return {
  summary = "print the least roles that `run` needs with the same flags, as YAML",
  flags = FLAGS,
  more_help = function()
    return "\nIt takes every flag of `run`, and ignores those that need no rights.\n"
      .. "It does not read --scripts-configmap: give those scripts with --scripts.\n"
  end,
  run = run,
}
