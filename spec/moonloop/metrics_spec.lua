local metrics = require("moonloop.metrics")

local function shows(text)
  assert.matches(text, metrics.render(), 1, true)
end

describe("moonloop.metrics", function()
  it("keeps counting when declared again", function()
    metrics.counter("spec_total", "Help."):inc({ code = 200, ok = true })
    metrics.counter("spec_total", "Help."):add(2, { ok = "true", code = "200" })
    shows('# HELP spec_total Help.\n# TYPE spec_total counter\nspec_total{code="200",ok="true"} 3\n')
  end)

  it("sets and moves a gauge", function()
    local gauge = metrics.gauge("spec_depth", "Help.")
    gauge:set(5)
    gauge:add(-1.5)
    shows("\nspec_depth 3.5\n")
  end)

  it("observes into the buckets given", function()
    metrics.histogram("spec_bytes", "Help.", { 10, 100 }):observe(50)
    shows('spec_bytes_bucket{le="10"} 0\nspec_bytes_bucket{le="100"} 1\n')
  end)

  it("says when a series is dropped", function()
    local gauge = metrics.gauge("spec_many", "Help.")
    for i = 1, 2001 do
      assert.equal(i <= 2000, gauge:set(1, { i = i }))
    end
  end)

  it("raises on misuse", function()
    local counter = metrics.counter("spec_misused_total", "Help.")
    local cases = {
      ["is already a counter"] = { metrics.gauge, "spec_misused_total", "Help." },
      ["is not a metric name"] = { metrics.gauge, "a-b", "Help." },
      ["finite and rising"] = { metrics.histogram, "spec_bad", "Help.", { 2, 1 } },
      ["cannot go down"] = { counter.add, counter, -1 },
      ["not a finite number"] = { counter.add, counter, 0 / 0 },
      ["label named 'a b'"] = { counter.inc, counter, { ["a b"] = "" } },
    }
    for message, call in pairs(cases) do
      assert.matches(message, select(2, pcall(unpack(call))), 1, true)
    end
  end)
end)
