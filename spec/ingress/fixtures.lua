-- Objects for the specs of the ingress controller. Each call gives new ones.
local base64 = require("moonloop.base64")
local certificates = require("spec.ingress.certificates_fixture")

local M = {}

M.CLASS = "networking.knative.dev/ingress.class"
M.ISTIO = "istio.ingress.networking.knative.dev"

function M.object(kind, namespace, name, fields)
  local object = fields or {}
  object.apiVersion, object.kind = kind:match("^(.*)/(.-)$")
  object.metadata = object.metadata or {}
  object.metadata.namespace, object.metadata.name = namespace, name
  return object
end

function M.split(fields)
  local split = { serviceNamespace = "store", serviceName = "shop-v1", servicePort = 80 }
  for key, value in pairs(fields or {}) do
    split[key] = value
  end
  return split
end

function M.rule(hosts, visibility, paths)
  paths = paths or { { splits = { M.split() } } }
  return { hosts = hosts, visibility = visibility, http = { paths = paths } }
end

-- By default it has one public rule, for NAME.example.com.
function M.ingress(name, spec, namespace)
  spec = spec or {}
  spec.rules = spec.rules or { M.rule({ name .. ".example.com" }) }
  return M.object("networking.internal.knative.dev/v1alpha1/Ingress", namespace or "store", name, {
    metadata = { annotations = { [M.CLASS] = M.ISTIO } },
    spec = spec,
  })
end

function M.tls(hosts, secret)
  return { hosts = hosts, secretName = secret.metadata.name, secretNamespace = secret.metadata.namespace }
end

function M.secret(namespace, name, dns_names)
  local pem = certificates[dns_names or "shop.example.com"]
  local data = { ["tls.crt"] = base64.encode(pem), ["tls.key"] = "a2V5" }
  return M.object("v1/Secret", namespace, name, { type = "kubernetes.io/tls", data = data })
end

function M.wildcard_secret(namespace, name)
  return M.secret(namespace, name, "example.com *.example.com")
end

function M.config(name, data)
  return M.object("v1/ConfigMap", "knative-serving", name, { data = data })
end

function M.server(name, number, protocol, tls)
  local port = { name = name, number = number, protocol = protocol or "HTTP" }
  return { hosts = { "*" }, port = port, tls = tls }
end

function M.gateway(name, servers)
  local spec = { selector = { istio = "ingressgateway" }, servers = servers }
  return M.object("networking.istio.io/v1beta1/Gateway", "knative-serving", name, { spec = spec })
end

function M.service()
  return M.object("v1/Service", "istio-system", "istio-ingressgateway", {
    metadata = { labels = { istio = "ingressgateway" } },
    spec = {
      selector = { app = "proxy" },
      ports = { { name = "web", port = 80 }, { name = "tls", port = 443 } },
    },
  })
end

function M.endpoints(...)
  local addresses = {}
  for index, ip in ipairs({ ... }) do
    addresses[index] = { ip = ip }
  end
  local ports = { { name = "web", port = 8080 }, { name = "tls", port = 8443 } }
  return M.object("v1/Endpoints", "istio-system", "istio-ingressgateway", {
    subsets = { { addresses = addresses, ports = ports } },
  })
end

-- A stock installation with one gateway pod, followed by the given objects.
function M.installation(...)
  return {
    M.config("config-istio"),
    M.config("config-network"),
    M.gateway("knative-ingress-gateway", { M.server("http", 80) }),
    M.gateway("knative-local-gateway", { M.server("http", 8081) }),
    M.service(),
    M.endpoints("10.0.0.1"),
    ...,
  }
end

return M
