local endpoints = require("lib.aws.endpoints")
local regex = require("lib.aws.regex")
local services = require("lib.aws.services")
local throttle = require("lib.aws.throttle")
local worlds = require("spec.lib.aws.world")

describe("an endpoint", function()
  local env
  before_each(function()
    env = worlds.new().env
  end)
  after_each(worlds.restore)

  it("is by default that of the region's partition", function()
    env.AWS_ENDPOINT_URL = ""
    assert.equal("https://ec2.eu-west-1.amazonaws.com/", endpoints.url(services.EC2, "eu-west-1"))
    assert.equal("https://sts.cn-north-1.amazonaws.com.cn/", endpoints.url(services.STS, "cn-north-1"))
  end)

  it("comes from the setting, then the service's variable, then the general one", function()
    env.AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2 = "http://elb.test/base"
    env.AWS_ENDPOINT_URL_EC2 = "http://ec2.test"
    local given = endpoints.parse("EC2=http://given.test")
    assert.equal("http://given.test/", endpoints.url(services.EC2, "r", given))
    assert.equal("http://elb.test/base", endpoints.url(services.ELBV2, "r", given))
    assert.equal("http://aws.test/", endpoints.url(services.STS, "r", given))
  end)

  it("is set by the service's id or by its name", function()
    for _, name in ipairs({ "Elastic Load Balancing v2", "elasticloadbalancing" }) do
      assert.same({ elasticloadbalancing = "http://elb.test" }, endpoints.parse(name .. "=http://elb.test"))
    end
  end)

  it("is refused for a misspelt service, or without a scheme", function()
    assert.matches('unknown service "ELB"', select(2, endpoints.parse("ELB=http://elb.test")))
    assert.matches("is not SERVICE=URL", select(2, endpoints.parse("EC2=ec2.test")))
  end)
end)

describe("a rate limit", function()
  for _, text in ipairs({ "EC2", "EC2:.*=5", "EC2:.*=0:5", "EC2:.*=1:0", "EC3:.*=1:1", "EC2:(=1:1" }) do
    it("is refused as " .. text, function()
      local limits, problem = throttle.parse(text)
      assert.is_nil(limits)
      assert.is_string(problem)
    end)
  end
end)

describe("an expression for actions", function()
  for _, case in ipairs({
    { ".*", "RegisterTargets", true },
    { "Targets", "RegisterTargets", true },
    { "^Targets", "RegisterTargets", false },
    { "^Describe|List", "GetList", true },
    { "^(Describe|List)", "GetList", false },
    { "^(?:Der|R)egisterTargets$", "DeregisterTargets", true },
    { "^(De)?[Rr]egister.+s$", "RegisterTargets", true },
    { "^[^A-D].*?Health", "DescribeTargetHealth", false },
  }) do
    it(("%s on %s is %s"):format(unpack(case)), function()
      assert.equal(case[3], regex.matches(assert(regex.compile(case[1])), case[2]))
    end)
  end

  for _, text in ipairs({ "(a)+", "a{2}", "\\w", "[a", "*", "a)" }) do
    it(text .. " is not understood", function()
      assert.is_nil(regex.compile(text))
    end)
  end
end)
