local base64 = require("moonloop.base64")
local testing = require("moonloop.testing")

describe("copy-secret", function()
  local t, source

  -- Each namespace that has a copy, with its token.
  local function copies()
    local found = {}
    for _, secret in ipairs(t:list("v1/Secret", { labels = "copy.example.com/copy" })) do
      found[secret.metadata.namespace] = base64.decode(secret.data.token)
    end
    return found
  end

  local function label(namespace, tier)
    t:patch(t:get("v1/Namespace", nil, namespace), { metadata = { labels = { tier = tier } } })
    t:settle()
  end

  before_each(function()
    t = testing.start("copy-secret", { objects = testing.load("cluster.yaml") })
    source = t:get("v1/Secret", "default", "registry")
  end)

  it("copies into the namespaces that match", function()
    assert.same({ shop = "first" }, copies())
  end)

  it("follows the source", function()
    t:patch(source, { stringData = { token = "second" } })
    t:settle()
    assert.same({ shop = "second" }, copies())
  end)

  it("follows the namespaces' labels", function()
    label("batch", "web")
    assert.same({ shop = "first", batch = "first" }, copies())
    label("shop", "closed")
    assert.same({ batch = "first" }, copies())
  end)

  it("removes the copies with the source", function()
    t:delete(source)
    t:settle()
    assert.same({}, copies())
  end)

  it("keeps the copies while the selector is broken", function()
    t:patch(source, { metadata = { annotations = { ["copy.example.com/to"] = "tier in (" } } })
    t:settle()
    assert.same({ shop = "first" }, copies())
    assert.subset({ { type = "Warning", reason = "BadSelector" } }, t.events)
  end)

  it("never overwrites someone else's Secret", function()
    local theirs = { name = "registry", namespace = "batch" }
    t:apply({ apiVersion = "v1", kind = "Secret", metadata = theirs, stringData = { token = "theirs" } })
    t:expect_error("NotOwned")
    label("batch", "web")
    assert.equal("theirs", base64.decode(t:get("v1/Secret", "batch", "registry").data.token))
  end)

  it("ignores sources outside the trusted namespace", function()
    t =
      testing.start("copy-secret", { objects = testing.load("cluster.yaml"), settings = { from = "vault" } })
    assert.same({}, copies())
  end)
end)
