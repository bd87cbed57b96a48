local testing = require("moonloop.testing")

local function config_map(color, data)
  local metadata = { namespace = "shop", name = "theme", annotations = { color = color } }
  return { apiVersion = "v1", kind = "ConfigMap", metadata = metadata, data = data }
end

describe("a metadata cache", function()
  it("gives a declared annotation, and wakes for it alone, without fetching a body", function()
    local t = testing.start("painter", {
      objects = { config_map("red") },
      modules = {
        painter = function()
          local fields = { "metadata.annotations.color" }
          local function reconcile(ctx)
            ctx.log:info(ctx:list("v1/ConfigMap", { fields = fields })[1].metadata.annotations.color)
          end
          return {
            reads = { { kind = "v1/ConfigMap", cache = "metadata", fields = fields } },
            reconcilers = { { reconcile = reconcile } },
          }
        end,
      },
    })
    t:apply(config_map("red", { size = "large" }))
    t:settle()
    t:apply(config_map("blue"))
    t:settle()
    assert.same({ 2, "red", "blue" }, { #t.logs, t.logs[1].message, t.logs[2].message })
    assert.same({}, t.fetches)
  end)
end)
