local testing = require("moonloop.testing")

-- More than the runtime makes keys for in one turn.
local OBJECTS = 9000

local SCRIPT = [[
return require("moonloop").controller({
  reads = { "v1/ConfigMap" },
  reconcilers = {
    { name = "map", kind = "v1/ConfigMap", labels = "wanted", reconcile = function(ctx)
      ctx:publish("maps", true)
    end },
    {
      name = "total",
      reconcile = function(ctx)
        local count, complete = ctx:count("maps", { from = "map" })
        if complete then
          ctx:http({ url = "http://totals.test/", method = "POST", body = tostring(count) })
        end
      end,
    },
  },
})
]]

-- The totals that were reported as complete, when the objects from `first` on are in scope.
local function totals_from(first)
  local objects, totals = {}, {}
  for i = 1, OBJECTS do
    local labels = { [i >= first and "wanted" or "other"] = "" }
    local metadata = { name = ("m%05d"):format(i), namespace = "shop", labels = labels }
    objects[i] = { apiVersion = "v1", kind = "ConfigMap", metadata = metadata }
  end
  local t = testing.start("counter", {
    modules = { counter = SCRIPT },
    objects = objects,
    http = function(request)
      totals[tonumber(request.body)] = true
      return {}
    end,
  })
  t:settle()
  return totals
end

describe("a reconciler of many objects", function()
  it("runs for each", function()
    assert.same({ [OBJECTS] = true }, totals_from(1))
  end)

  it("has incomplete facts until it has come to the last object", function()
    assert.same({ [1] = true }, totals_from(OBJECTS))
  end)
end)
