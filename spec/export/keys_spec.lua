local keys = require("export.keys")

local ENTRY = {
  namespace = "shop",
  name = "web",
  port_name = "http",
  value = { ClusterName = "east", port = 31001, service_per_cluster = true, load_balancer_class = "50%" },
}

local function settings(template)
  return { ["kv-prefix"] = "lb/v1", ["cluster-id"] = "east", ["key-template"] = template }
end

describe("export.keys", function()
  for template, middle in pairs({
    [""] = "east-shop-web-http",
    ["{{id}}"] = "east-shop-web-http",
    ["{{ .LoadBalancerClass }}/{{ .Id }}"] = "50%/east-shop-web-http",
    ["{{.Namespace}}.{{.Name}}:{{.Port}}{{.DNSName}}"] = "shop.web:31001",
    ["{{ .ProxyProtocol }}-{{ .ServicePerCluster }}"] = "false-true",
    ["{{ .HealthCheckPort }}-{{ .Version }}"] = "0-1",
    ["a \n{{- .Name -}}\t b {{ .PortName }} }}"] = "awebb http }}",
  }) do
    it(("renders the template %q"):format(template), function()
      assert.is_nil(keys.check_template(template))
      assert.equal("lb/v1/services/" .. middle .. "/clusters/east", keys.service(settings(template), ENTRY))
    end)
  end

  for _, action in ipairs({
    " .Nope ",
    " .CustomAttrs ",
    " id | printf ",
    " if .Name ",
    "",
    "-id",
    " Name ",
    " . ",
  }) do
    it(("refuses {{%s}} in a template, and names it"):format(action), function()
      assert.matches("{{" .. action .. "}}", keys.check_template("a/{{" .. action .. "}}"), 1, true)
    end)
  end

  it("refuses a template that is not closed", function()
    assert.matches("never closed", keys.check_template("{{ id }}/{{ id"))
  end)

  it("knows this cluster's keys from a neighbour's", function()
    local is_service = keys.service_test(settings())
    assert.is_true(is_service("lb/v1/services/any/thing/clusters/east"))
    assert.is_false(is_service("lb/v1/services/a/clusters/east-2"))
    assert.is_false(is_service("lb/v1/services/a/clusters/north-east"))
    assert.is_false(is_service("lb/v10/services/a/clusters/east"))
  end)
end)
