local json = require("moonloop.json")
local lists = require("moonloop.lists")

local function is_even(number)
  return number % 2 == 0
end

describe("moonloop.lists", function()
  it("finds the first item that passes", function()
    assert.equal(2, lists.find({ 1, 2, 4 }, is_even))
    assert.is_nil(lists.find({ 1, 3 }, is_even))
  end)

  it("filters in order, into a new list", function()
    local given = { 4, 1, 2 }
    assert.same({ { 4, 2 }, { 4, 1, 2 } }, { lists.filter(given, is_even), given })
  end)

  it("maps, leaving out nil but not false", function()
    local mapped = lists.map({ { on = true }, {}, { on = false } }, function(item)
      return item.on
    end)
    assert.same({ true, false }, mapped)
  end)

  it("tells whether a list has a value", function()
    assert.same({ true, false }, { lists.contains({ "a", false }, false), lists.contains({ "a" }, "b") })
  end)

  it("unites lists, sorted bytewise and without repeats", function()
    assert.same({ "B", "a", "b" }, lists.union({ "b", "a", "b" }, nil, { "B", "a" }))
  end)

  for name, absent in pairs({ ["nil"] = {}, null = { json.null } }) do
    it(("takes %s as empty, and gives lists that encode as []"):format(name), function()
      local list = absent[1]
      assert.is_nil(lists.find(list, is_even))
      assert.is_false(lists.contains(list, 1))
      assert.equal(
        "[[],[],[]]",
        json.encode({ lists.filter(list, is_even), lists.map(list, is_even), lists.union(list) })
      )
    end)
  end
end)
