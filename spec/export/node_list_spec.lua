local fixtures = require("spec.export.fixtures")
local node_list = require("export.node_list")
local time = require("moonloop.time")

local NOW = 1700000000

local function names(nodes)
  local found = {}
  for i, node in ipairs(nodes) do
    found[i] = node.metadata.name
  end
  return found
end

local function at(offset)
  return time.format(NOW + offset)
end

describe("export.node_list", function()
  describe("usable", function()
    for _, case in ipairs({
      { "takes a ready Node", {}, true },
      { "leaves out an unready one", { ready = "Unknown", since = at(0) }, false },
      { "leaves out one with no Ready condition", { ready = false }, false, listed = true },
      { "leaves out a cordoned one", { cordoned = true, since = at(0) }, false, listed = true },
      {
        "keeps a listed one for the grace period",
        { ready = "False", since = at(-10) },
        true,
        20,
        listed = true,
      },
      { "drops it when that ends", { ready = "False", since = at(-30) }, false, listed = true },
      { "gives no grace without a time", { ready = "False" }, false, listed = true },
      {
        "gives a cordoned one no grace",
        { ready = "False", since = at(0), cordoned = true },
        false,
        listed = true,
      },
      { "takes any Node that pretends", { ready = false, cordoned = true, pretend = at(5) }, true, 5 },
      {
        "takes the later deadline",
        { ready = "False", since = at(0), pretend = at(5) },
        true,
        30,
        listed = true,
      },
      { "ignores a past pretence", { ready = "False", pretend = at(0) }, false },
      { "ignores a pretence that is not a time", { ready = "False", pretend = "soon" }, false },
    }) do
      it(case[1], function()
        local stored = { "junk", { Name = case.listed and "a" or "b" } }
        local usable, expiry = node_list.usable({ fixtures.node("a", "10.0.0.1", case[2]) }, stored, 30, NOW)
        assert.same({ case[3], case[4] }, { #usable == 1, expiry and expiry - NOW })
      end)
    end
  end)

  describe("choose", function()
    local nodes = {
      fixtures.node("e1", "10.0.0.1", { labels = { role = "edge" } }),
      fixtures.node("e2", "10.0.0.2", { labels = { role = "edge" } }),
      fixtures.node("w", "10.0.0.3", { labels = { role = "worker" } }),
      fixtures.node("x", "10.0.0.4"),
    }

    for _, case in ipairs({
      { "takes all Nodes without a selector", "", 9, { "e1", "e2", "w", "x" } },
      { "takes the first with more than the minimum", "role=edge;role=worker", 1, { "e1", "e2" } },
      {
        "passes over one with exactly the minimum",
        "role=edge; role in (edge, worker)",
        2,
        { "e1", "e2", "w" },
      },
      { "falls back to the last with any", "role=edge;!role;role=none", 2, { "x" } },
      { "takes none if none matches", "role=none", 0, {} },
    }) do
      it(case[1], function()
        assert.same(case[4], names(node_list.choose(nodes, case[2], case[3])))
      end)
    end

    it("names the selector that is wrong", function()
      assert.is_nil(node_list.check_selectors("a=b;c notin (d,e)"))
      assert.matches("has 'c in d'", node_list.check_selectors("a=b;c in d"), 1, true)
    end)
  end)

  it("lists each internal address, sorted bytewise by name", function()
    local dual = fixtures.node("n2", "10.0.0.2")
    table.insert(dual.status.addresses, 1, { type = "InternalIP", address = "fd00::2" })
    local bare = { metadata = { name = "bare" } }
    assert.equal(
      '[{"Name":"n10","Address":"10.0.0.10"},'
        .. '{"Name":"n2","Address":"fd00::2"},{"Name":"n2","Address":"10.0.0.2"}]',
      node_list.encode(node_list.items({ dual, bare, fixtures.node("n10", "10.0.0.10") }))
    )
  end)

  it("writes an empty list as null", function()
    assert.equal("null", node_list.encode(node_list.items({})))
  end)

  it("says what is wrong with a hook's list", function()
    assert.is_nil(node_list.problem({}))
    assert.equal("it is not a list", node_list.problem({ Name = "a" }))
    assert.equal("item 1 needs a Name and an Address", node_list.problem({ { Name = "a" } }))
  end)
end)
