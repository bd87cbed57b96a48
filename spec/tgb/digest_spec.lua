local json = require("moonloop.json")
local digest = require("tgb.digest")

describe("the checkpoint", function()
  local function spec_text(text)
    return digest.spec_text(json.decode(text))
  end

  it("has a spec's fields in the order of the Go types", function()
    local text = ([[
      {"targetGroupARN":"a","targetGroupName":"n","multiClusterTargetGroup":true,"targetType":"ip",
      "targetGroupProtocol":"TCP","serviceRef":{"name":"web","port":"http"},
      "networking":{"ingress":[{"from":[{"ipBlock":{"cidr":"10.0.0.0/8"}},{"securityGroup":{"groupID":"g"}}],
      "ports":[{"protocol":"UDP","port":53},{}]}]},
      "nodeSelector":{"matchLabels":{"a":"","b":"2"},
      "matchExpressions":[{"key":"k","operator":"In","values":["z",""]}]},
      "ipAddressType":"ipv4","vpcID":"v","iamRoleArnToAssume":"r","assumeRoleExternalId":"\u003c\u0026\u003e"}
    ]]):gsub("%s", "")
    assert.equal(text, spec_text(text))
  end)

  it("leaves out what Go omits, and keeps what it does not", function()
    assert.equal("{}", spec_text('{"vpcID":"","multiClusterTargetGroup":false,"unknown":1}'))
    assert.equal('{"networking":{}}', spec_text('{"networking":{"ingress":[]}}'))
    assert.equal(
      '{"nodeSelector":{}}',
      spec_text('{"nodeSelector":{"matchLabels":{},"matchExpressions":[]}}')
    )
    local selector = '{"nodeSelector":{"matchExpressions":[{"key":"k"%s}]}}'
    assert.equal(selector:format(""), spec_text(selector:format(',"values":[]')))
    local empty_lists = '{"networking":{"ingress":[{"from":[],"ports":[]}]}}'
    assert.equal(empty_lists, spec_text(empty_lists))
  end)

  it("sorts the targets bytewise, and keeps duplicates", function()
    local pod = { metadata = { creationTimestamp = "2026-01-02T03:04:05Z" } }
    local two, ten = { id = "10.0.0.2", port = 80, pod = pod }, { id = "10.0.0.10", port = 80, pod = pod }
    assert.equal(
      "10.0.0.10:80:1767323045000,10.0.0.2:80:1767323045000,10.0.0.2:80:1767323045000",
      digest.targets_text({ two, ten, two })
    )
  end)

  it("is two digests in URL-safe base64", function()
    assert.equal(
      "47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU/RBNvo1WzZ4oRRq0W9-hknpT7T8If536DEMBg9hyq_4o",
      digest.of({}, {})
    )
  end)
end)
