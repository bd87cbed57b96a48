local testing = require("moonloop.testing")

local SCRIPT = [[
return require("moonloop").controller({
  settings = { track = { default = true, help = "Whether to track." } },
  reconcilers = {
    { kind = "v1/ConfigMap", reconcile = function(ctx) ctx:publish("maps", true) end },
    {
      reconcile = function(ctx)
        ctx:collect("maps", { track = ctx.settings.track })
        ctx:count("maps", { track = ctx.settings.track })
        ctx:http({ url = "http://passes.test/" })
      end,
    },
  },
})
]]

describe("reading facts", function()
  for track, woken in pairs({ [true] = true, [false] = false }) do
    it(("with track = %s %s the reader"):format(track, woken and "wakes" or "does not wake"), function()
      local passes = 0
      local t = testing.start("reader", {
        modules = { reader = SCRIPT },
        settings = { track = track },
        http = function()
          passes = passes + 1
          return {}
        end,
      })
      t:apply({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a", namespace = "shop" } })
      t:settle()
      assert.equal(woken, passes > 1)
    end)
  end
end)
