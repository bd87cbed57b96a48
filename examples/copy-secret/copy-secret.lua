-- Copies each Secret labelled copy.example.com/source into the namespaces that the selector in its
-- copy.example.com/to annotation matches. Copies follow the source, and go when it does.
local moonloop = require("moonloop")
local selector = require("moonloop.selector")

local function reconcile(ctx, secret)
  local meta = secret.metadata
  local wanted = (meta.annotations or {})["copy.example.com/to"]
  if wanted and not selector.validate(wanted) then
    return ctx:event("Warning", "BadSelector", "copy.example.com/to is not a label selector")
  end
  for _, namespace in ipairs(wanted and ctx:list("v1/Namespace", { labels = wanted }) or {}) do
    if namespace.metadata.name ~= meta.namespace and not namespace.metadata.deletionTimestamp then
      ctx:apply({
        apiVersion = "v1",
        kind = "Secret",
        metadata = {
          name = meta.name,
          namespace = namespace.metadata.name,
          labels = { ["copy.example.com/copy"] = "true" },
        },
        type = secret.type,
        data = secret.data,
      })
    end
  end
  ctx:prune("v1/Secret")
end

return moonloop.controller({
  settings = { from = { default = "default", help = "The one namespace whose Secrets may be copied." } },
  reads = { "v1/Namespace" },
  owns = { { kind = "v1/Secret", labels = "copy.example.com/copy" } },
  reconcilers = function(settings)
    local source = "copy.example.com/source"
    return { { kind = "v1/Secret", namespaces = { settings.from }, labels = source, reconcile = reconcile } }
  end,
})
