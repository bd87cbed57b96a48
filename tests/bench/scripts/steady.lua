-- Reads a Secret, a ConfigMap and its own child, again and again, and finds the child right.
local moonloop = require("moonloop")

return moonloop.controller({
  reads = { "v1/Secret", "v1/ConfigMap" },
  owns = { "v1/ConfigMap" },
  reconcilers = {
    {
      kind = "v1/Service",
      labels = "app",
      every = 0.25,
      reconcile = function(ctx, service)
        local meta = service.metadata
        local secret = assert(ctx:get("v1/Secret", meta.namespace, "signature"))
        local config = assert(ctx:get("v1/ConfigMap", meta.namespace, "config"))
        ctx:apply({
          apiVersion = "v1",
          kind = "ConfigMap",
          metadata = { name = meta.name, namespace = meta.namespace },
          data = { text = config.data.greeting .. " " .. meta.name, signature = secret.metadata.uid },
        })
      end,
    },
  },
})
