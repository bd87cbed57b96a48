-- Programs Istio for Knative's Ingresses, in place of net-istio. docs/ingress.md is the manual.
local api = require("ingress.api")
local config = require("ingress.config")
local copies = require("ingress.copies")
local moonloop = require("moonloop")
local reconciler = require("ingress.reconciler")

local ORIGIN_ANNOTATION = ('metadata.annotations["%s"]'):format(api.ORIGIN_NAME_LABEL)

---@param value string
---@return string?
local function not_empty(value)
  return value == "" and "must not be empty" or nil
end

return moonloop.controller({
  settings = {
    ["system-namespace"] = {
      default = "knative-serving",
      help = "The namespace of Knative's ConfigMaps and default Gateways.",
      check = not_empty,
    },
    ["cluster-domain"] = { default = "cluster.local", help = "The cluster's DNS domain.", check = not_empty },
    ["probe-max-retry-seconds"] = {
      default = 30,
      help = "The longest wait between two probes of a gateway pod.",
      check = function(seconds)
        return seconds <= 0 and "must be more than 0" or nil
      end,
    },
    ["release-on-class-change"] = {
      default = false,
      help = "Delete the VirtualServices of an Ingress that moves to another class.",
    },
  },

  hooks = {
    spec = "The defaulted spec of an Ingress, before it is hashed.",
    virtual_service = "Each VirtualService, before it is written.",
    gateway = "Each Gateway made for an Ingress or its wildcard certificate, before it is written.",
  },

  reads = function(settings)
    return {
      {
        kind = "v1/ConfigMap",
        namespaces = { settings["system-namespace"] },
        names = config.NAMES,
        fields = { "data" },
      },
      {
        kind = "v1/Service",
        fields = { "metadata.labels", "spec.selector", "spec.ports[].name", "spec.ports[].port" },
      },
      { kind = "v1/Endpoints", fields = { "subsets[].addresses[].ip", "subsets[].ports" } },
    }
  end,

  owns = {
    {
      kind = api.VIRTUAL_SERVICE,
      plural = "virtualservices",
      fields = { "metadata.labels", "metadata.annotations", "spec" },
    },
    { kind = api.GATEWAY, plural = "gateways", fields = { "metadata.labels", "spec" } },
    -- Other annotations are dropped, since `kubectl apply` puts a Secret's whole data in one.
    {
      kind = "v1/Secret",
      owner = true, -- a wildcard certificate owns its Gateway
      cache = "metadata",
      fields = { "metadata.labels", ORIGIN_ANNOTATION, "type", "data" },
    },
  },

  reconcilers = {
    {
      name = "ingress",
      kind = api.INGRESS,
      plural = "ingresses",
      status = true,
      indexes = copies.INDEXES,
      when = api.is_ours,
      finalizer = "ingresses.networking.internal.knative.dev",
      shared_finalizer = true,
      before_finalizer = config.get,
      finalizer_events = {
        added = "FinalizerUpdate",
        removed = "FinalizerUpdate",
        add_failed = "FinalizerUpdateFailed",
        remove_failed = "FinalizerUpdateFailed",
      },
      concurrency = 8,
      reconcile = reconciler.reconcile,
      finalize = reconciler.finalize,
      release = reconciler.release,
    },
    -- Standbys run it too, so that they know the last good configuration when they take over.
    { name = "config", leader = false, reconcile = config.reconcile },
    {
      name = "copy",
      kind = "v1/Secret",
      labels = api.ORIGIN_NAME_LABEL,
      cache = "metadata",
      fields = { "metadata.labels", ORIGIN_ANNOTATION },
      reconcile = copies.reconcile,
    },
    {
      name = "pod",
      kind = "v1/Pod",
      owner = false,
      fields = { "status.podIP" },
      -- A deleted gateway pod will never answer, though the Endpoints may list it for a while yet.
      gone = function(ctx, pod)
        if pod.status and pod.status.podIP then
          ctx:excuse(pod.status.podIP)
        end
      end,
    },
  },
})
