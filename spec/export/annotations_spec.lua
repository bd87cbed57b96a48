local annotations = require("export.annotations")
local fixtures = require("spec.export.fixtures")
local json = require("moonloop.json")

local function parse(name, text)
  return annotations.parse(fixtures.service("web", 31001, { [name] = text }))
end

describe("export.annotations", function()
  describe("is_exported", function()
    local function exported(text, type)
      return annotations.is_exported(fixtures.service("web", 31001, { exported = text }, { type = type }))
    end

    it("takes each of Go's spellings of true", function()
      for _, text in ipairs({ "1", "t", "T", "true", "TRUE", "True" }) do
        assert.is_true(exported(text), text)
      end
    end)

    it("takes anything else as false", function()
      for _, text in ipairs({ false, "false", "0", "yes", "tRue", " true", "" }) do
        assert.is_false(exported(text), text)
      end
    end)

    it("needs a type that has node ports", function()
      assert.is_true(exported("true", "LoadBalancer"))
      assert.is_false(exported("true", "ClusterIP"))
      assert.is_false(exported("true", "ExternalName"))
    end)
  end)

  describe("parse", function()
    it("gives the defaults for empty text", function()
      local options, problems = parse("load-balancer-class", "")
      assert.same(
        { per_cluster = true, backend_protocol = "http", proxy_protocol = false, custom_attrs = {} },
        options
      )
      assert.same({}, problems)
    end)

    it("reads decimal integers of 32 bits, with a sign and leading zeros", function()
      local cases = { ["+0443"] = 443, ["-1"] = -1, ["2147483647"] = 2 ^ 31 - 1, ["-2147483648"] = -2 ^ 31 }
      for text, number in pairs(cases) do
        assert.equal(number, parse("load-balancer-listen-port", text).listen_port)
      end
    end)

    it("takes only exactly tcp as the protocol, and only * for the proxy protocol", function()
      assert.equal("tcp", parse("load-balancer-backend-protocol", "tcp").backend_protocol)
      assert.equal("http", parse("load-balancer-backend-protocol", "TCP").backend_protocol)
      assert.is_true(parse("load-balancer-proxy-protocol", "*").proxy_protocol)
      assert.is_false(parse("load-balancer-proxy-protocol", "true").proxy_protocol)
    end)

    it("needs all three ingress annotations", function()
      local given = { ["ingress-service-namespace"] = "gate", ["ingress-service-name"] = "proxy" }
      given["ingress-service-port-name"] = ""
      assert.is_nil(annotations.parse(fixtures.service("web", 31001, given)).ingress)
    end)

    for text, expected in pairs({
      ["null"] = "null",
      [' {"b":[],"a":{},"c":null} '] = '{"a":{},"b":[],"c":null}',
      ['{"a":1,"a":2}'] = '{"a":2}',
      ['{"n":[1.0,1e2,0.0000001,1e21]}'] = '{"n":[1,100,1e-7,1e+21]}',
      ['{"n":[9007199254740993]}'] = '{"n":[9007199254740992]}',
      ['{"n":{"m":12345678901234567890}}'] = '{"n":{"m":12345678901234567000}}',
    }) do
      it("reads the custom attributes " .. text, function()
        local options, problems = parse("custom-attrs", text)
        assert.same({ expected, {} }, { json.encode(options.custom_attrs), problems })
      end)
    end

    for name, texts in pairs({
      ["load-balancer-service-per-cluster"] = { "", "no" },
      ["load-balancer-health-check-port"] = { "", "http" },
      ["load-balancer-listen-port"] = { "2147483648", "-2147483649", "0x10", "1e3", "1.0", " 1", "1_0", "+" },
      ["custom-attrs"] = { "", "[]", "1", "false", '"a"', '{"a":', "{} {}", '{"a":[1e999]}' },
    }) do
      for _, text in ipairs(texts) do
        it(("reports '%s' in %s, and goes on as if it were absent"):format(text, name), function()
          local options, problems = parse(name, text)
          assert.same(parse(name, false), options)
          assert.equal(1, #problems)
          assert.matches(name, problems[1], 1, true)
        end)
      end
    end
  end)
end)
