-- The kinds, labels and values that Knative and Istio define.
local M = {}

M.INGRESS = "networking.internal.knative.dev/v1alpha1/Ingress"
M.ISTIO_VERSION = "networking.istio.io/v1beta1"
M.GATEWAY = M.ISTIO_VERSION .. "/Gateway"
M.VIRTUAL_SERVICE = M.ISTIO_VERSION .. "/VirtualService"

M.INGRESS_LABEL = "networking.internal.knative.dev/ingress"
M.ROUTE_LABEL = "serving.knative.dev/route"
M.ROUTE_NAMESPACE_LABEL = "serving.knative.dev/routeNamespace"
M.ORIGIN_NAME_LABEL = "networking.internal.knative.dev/originSecretName"
M.ORIGIN_NAMESPACE_LABEL = "networking.internal.knative.dev/originSecretNamespace"
M.CERTIFICATE_UID_LABEL = "networking.internal.knative.dev/certificate-uid"

M.HASH_HEADER = "K-Network-Hash"
M.HASH_OVERRIDE = "override"

---@alias ingress.Visibility string PUBLIC or LOCAL
M.PUBLIC = "ExternalIP"
M.LOCAL = "ClusterLocal"
M.VISIBILITIES = { M.PUBLIC, M.LOCAL }

---@class ingress.Ref
---@field namespace string
---@field name string

---Whether the Ingress asks for Istio.
---@param ingress ml.Object
---@return boolean
function M.is_ours(ingress)
  local annotations = ingress.metadata.annotations or {}
  return annotations["networking.knative.dev/ingress.class"] == "istio.ingress.networking.knative.dev"
end

---The value, or nil where their Go types leave it out: "", 0, or an empty list or map.
---@generic T
---@param value T
---@return T?
function M.omit_empty(value)
  if value == "" or value == 0 or (type(value) == "table" and next(value) == nil) then
    return nil
  end
  return value
end

return M
