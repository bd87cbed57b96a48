-- Runs controllers that are written inside a spec, and makes objects for them.
local testing = require("moonloop.testing")

local M = {
  SERVICE = "v1/Service",
  CONFIG = "v1/ConfigMap",
  SECRET = "v1/Secret",
  WIDGET = "example.com/v1/Widget",
}

-- The namespace is "shop" unless `name` is NAMESPACE/NAME. Both specs and controllers call it.
function M.object(kind, name, fields, metadata)
  local object = fields or {}
  object.apiVersion, object.kind = kind:match("^(.+)/(.+)$")
  object.metadata = metadata or {}
  object.metadata.namespace = name:match("^(.+)/") or (kind ~= "v1/Node" and "shop" or nil)
  object.metadata.name = name:match("[^/]*$")
  return object
end

-- How a controller shows a value to its spec.
function M.see(ctx, value)
  ctx.log:info("seen", { value = value })
end

function M.names(objects)
  local names = {}
  for i, object in ipairs(objects) do
    names[i] = object.metadata.name
  end
  return names
end

function M.start(declaration, options)
  options = options or {}
  options.modules = options.modules or {}
  options.modules.sample = declaration
  return testing.start("sample", options)
end

-- Starts a controller with one reconciler, of `kind` or else a singleton.
function M.run(declaration, kind, reconcile, options)
  declaration.reconcilers = { { kind = kind, reconcile = reconcile } }
  return M.start(declaration, options)
end

-- Settles, and gives what the controller has shown since the last call.
function M.seen(t)
  t:settle()
  local values = {}
  for _, record in ipairs(t.logs) do
    if record.message == "seen" then
      table.insert(values, record.fields.value == nil and "nil" or record.fields.value)
    end
  end
  t.logs = {}
  return values
end

-- Settles, and gives the writes since the last call, each as "VERB NAME".
function M.wrote(t)
  t:settle()
  local writes = {}
  for i, write in ipairs(t.writes) do
    writes[i] = write.verb .. " " .. write.name .. (write.subresource and "/" .. write.subresource or "")
  end
  t.writes = {}
  return writes
end

return M
