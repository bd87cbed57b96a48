-- Keeps a few fields of every Pod, and shows the revision of the last one.
local metrics = require("moonloop.metrics")
local moonloop = require("moonloop")

local FIELDS = { "metadata.labels", "spec.nodeName", "status.phase", "status.podIP" }

local revision = metrics.gauge("bench_revision", "The revision label of the last Pod.")
local passes = metrics.counter("bench_pod_passes_total", "Passes over a Pod.")

local witness = {
  name = "witness",
  reconcile = function(ctx)
    local pod = assert(ctx:get("v1/Pod", "shop", ctx.settings.last))
    revision:set(assert(tonumber(pod.metadata.labels.revision)))
  end,
}

local each_pod = {
  name = "pod",
  kind = "v1/Pod",
  fields = FIELDS,
  reconcile = function()
    passes:inc()
  end,
}

return moonloop.controller({
  settings = {
    last = { required = true, help = "The name of the last Pod." },
    reconcile = { default = false, help = "Whether each Pod is reconciled too." },
  },
  reads = { { kind = "v1/Pod", fields = FIELDS } },
  reconcilers = function(settings)
    return { witness, settings.reconcile and each_pod or nil }
  end,
})
