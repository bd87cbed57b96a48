-- Gives each Service labelled NAME=true a ConfigMap that greets it.
local moonloop = require("moonloop")

return moonloop.controller({
  settings = {
    greeting = { default = "hello", help = "The text before the Service's name." },
  },
  -- Children are repaired if they drift, and go with their owner.
  owns = { "v1/ConfigMap" },
  reconcilers = {
    {
      kind = "v1/Service",
      labels = "NAME=true",
      reconcile = function(ctx, service)
        local meta = service.metadata
        ctx:apply({
          apiVersion = "v1",
          kind = "ConfigMap",
          metadata = { name = meta.name .. "-NAME", namespace = meta.namespace },
          data = { text = ctx.settings.greeting .. " " .. meta.name },
        })
      end,
    },
  },
})
