local annotations = require("export.annotations")
local entries = require("export.entries")
local fixtures = require("spec.export.fixtures")
local json = require("moonloop.json")
local values = require("export.value")

local PLAIN = '{"hash":"14b57b8383342234","ClusterName":"cluster","port":32123,"service_per_cluster":true,'
  .. '"health_check_port":32123,"backend_protocol":"http","custom_attrs":{}}'

local function entry(given)
  local service = fixtures.service("service1", 32123, given, { namespace = "default" })
  return entries.build(service, annotations.parse(service), "cluster")[1]
end

describe("export.value", function()
  describe("encode", function()
    it("writes what kube-service-exporter does", function()
      assert.equal(PLAIN, values.encode(entry()))
    end)

    it("writes null attributes as null, unless a hook fills them", function()
      local null = entry({ ["custom-attrs"] = "null" })
      assert.equal((PLAIN:gsub("{}", "null")), values.encode(null))
      null.value.custom_attrs.team = "a"
      assert.matches('"custom_attrs":{"team":"a"}}', values.encode(null), 1, true)
    end)

    it("keeps the order of the fields", function()
      local service = fixtures.service("web", 31001, {
        ["custom-attrs"] = '{"b":1,"a":2}',
        ["load-balancer-backend-protocol"] = "tcp",
        ["load-balancer-class"] = "edge",
        ["load-balancer-dns-name"] = "shop.test",
        ["load-balancer-health-check-path"] = "/up",
        ["load-balancer-listen-port"] = "443",
        ["load-balancer-proxy-protocol"] = "*",
      })
      assert.equal(
        '"ClusterName":"east","port":1,"dns_name":"shop.test","service_per_cluster":true,'
          .. '"health_check_path":"/up","health_check_port":1,"backend_protocol":"tcp","proxy_protocol":true,'
          .. '"load_balancer_class":"edge","load_balancer_listen_port":443,'
          .. '"ingress_sni":"http.web.shop.local","custom_attrs":{"a":2,"b":1}}',
        values.encode(entries.build(service, annotations.parse(service), "east", 1)[1]):match(",(.*)")
      )
    end)

    for _, case in ipairs({
      { "a negative integer", "load-balancer-listen-port", "-1", "5bdacd7ef450d7c2" },
      { "without a leading zero", "load-balancer-listen-port", "9", "d763947f912ef05" },
      { "null attributes as empty ones", "custom-attrs", "null", "14b57b8383342234" },
      { "every JSON type", "custom-attrs", '{"a":[1,"x",null,true,{"b":false}]}', "1731c86f8705bec3" },
      { "every sort of double", "custom-attrs", '{"n":[0.1,-2.5,1e300,5e-324,-0.0,0]}', "f35d54dd6f87a2a6" },
      { "a large integer as a double", "custom-attrs", '{"n":12345678901234567890}', "39d9263efc416ef6" },
    }) do
      it("hashes " .. case[1], function()
        assert.equal(case[4], json.decode(values.encode(entry({ [case[2]] = case[3] }))).hash)
      end)
    end

    it("writes and hashes a field that a hook added", function()
      local extended = entry()
      extended.value.team = "a"
      local text = values.encode(extended)
      assert.matches('"team":"a","custom_attrs":{}}', text, 1, true)
      assert.not_equal("14b57b8383342234", json.decode(text).hash)
    end)
  end)

  describe("same", function()
    it("ignores the hash, the order of keys and white space", function()
      assert.is_true(values.same('{"hash":"1","a":"<","b":1}', '{ "b":1.0, "a":"\\u003c", "hash":"2" }'))
    end)

    it("tells [], {} and null apart, though their hashes collide", function()
      assert.is_false(values.same('{"hash":"1","a":[]}', '{"hash":"1","a":{}}'))
      assert.is_false(values.same('{"hash":"1","a":null}', '{"hash":"1"}'))
    end)

    it("finds nothing the same as text that is not a value", function()
      for _, text in ipairs({ "", "oops", "null", "[]", (PLAIN:gsub('"hash":"%x+",', "")) }) do
        assert.is_false(values.same(text, PLAIN), text)
      end
    end)
  end)

  it("knows a cluster's values by their hash and ClusterName", function()
    assert.is_true(values.is_from(PLAIN, "cluster"))
    assert.is_false(values.is_from(PLAIN, "cluster-2"))
    assert.is_false(values.is_from('{"ClusterName":"cluster"}', "cluster"))
    assert.is_false(values.is_from("oops", "cluster"))
  end)

  for problem, change in pairs({
    ["ClusterName marks the key as this cluster's, and must not change"] = { "ClusterName", "other" },
    ["port must be a number"] = { "port", nil },
    ["port must be a 32-bit integer"] = { "port", 1.5 },
    ["dns_name must be a string"] = { "dns_name", 1 },
    ["custom_attrs must be a table with string keys"] = { "custom_attrs", { "a" } },
  }) do
    it("says of a hook's value that " .. problem, function()
      local value = entry().value
      value[change[1]] = change[2]
      assert.equal(problem, values.problem(value, "cluster"))
    end)
  end
end)
