local fixtures = require("spec.ingress.fixtures")
local hash = require("moonloop.hash")
local json = require("moonloop.json")
local specs = require("ingress.spec")
local version = require("ingress.version")

local function version_of(spec)
  return version.of(specs.default(spec), { namespace = "store", name = "shop" })
end

describe("the version of an Ingress", function()
  it("equals net-istio's", function()
    local spec = fixtures.ingress("shop").spec
    assert.equal("01f0bfc4d393717d2a478d0494373654ae1bb9f50f4df53aff1f9aae5e3bbb39", version_of(spec))
  end)

  it("digests every field in Go's order, with Go's escapes", function()
    local path = {
      appendHeaders = { b = "<&>\226\128\168é", B = '\1\b\f\n"/' },
      headers = { Tag = { exact = "" } },
      path = "/a",
      rewriteHost = "other",
      splits = {
        fixtures.split({ servicePort = "80", appendHeaders = { K = "v" } }),
        fixtures.split({ percent = 100 }),
      },
    }
    local spec = {
      httpOption = "Enabled",
      rules = { fixtures.rule({ "b", "a" }, "ClusterLocal", { path }) },
      tls = { { secretNamespace = "n", secretName = "s", hosts = { "a" } } },
    }
    local text = table.concat({
      '{"tls":[{"hosts":["a"],"secretName":"s","secretNamespace":"n"}],',
      '"rules":[{"hosts":["b","a"],"visibility":"ClusterLocal","http":{"paths":[',
      '{"path":"/a","rewriteHost":"other",',
      '"headers":{"Tag":{"exact":""}},"splits":[',
      '{"serviceNamespace":"store","serviceName":"shop-v1","servicePort":"80","appendHeaders":{"K":"v"}},',
      '{"serviceNamespace":"store","serviceName":"shop-v1","servicePort":80,"percent":100}],',
      [["appendHeaders":{"B":"\u0001\b\f\n\"/","b":"\u003c\u0026\u003e\u2028é"}}]],
      ']}}],"httpOption":"Enabled"}',
    })
    assert.equal(hash.sha256(text .. "storeshop"), version_of(spec))
  end)

  it("leaves out empty fields, except those that Go always writes", function()
    local spec = json.decode(
      [[{"tls": [], "httpOption": "", "rules": [{"hosts": [], "visibility": "", "http":
      {"paths": [{"path": "", "rewriteHost": "", "headers": {}, "appendHeaders": {}, "splits": []}]} }] }]]
    )
    local text = '{"rules":[{"visibility":"ExternalIP","http":{"paths":[{"splits":[]}]}}]}'
    assert.equal(hash.sha256(text .. "storeshop"), version_of(spec))
  end)
end)
