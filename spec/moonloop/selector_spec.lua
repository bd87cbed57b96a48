local json = require("moonloop.json")
local selector = require("moonloop.selector")

describe("moonloop.selector", function()
  it("formats each form", function()
    assert.equal("b, a", selector.format("b, a"))
    assert.equal("a=,matchLabels=x", selector.format({ matchLabels = "x", a = "" }))
    local expressions = {
      { key = "c", operator = "NotIn", values = { "2", "1" } },
      { key = "d", operator = "DoesNotExist", values = json.null },
    }
    assert.equal(
      "!d,a=1,c notin (1,2)",
      selector.format({ matchLabels = { a = "1" }, matchExpressions = expressions })
    )
  end)

  it("selects everything when empty", function()
    for _, empty in ipairs({ "", {}, json.null, { matchLabels = json.null, matchExpressions = {} } }) do
      assert.is_true(selector.matches(empty, { a = "1" }))
    end
  end)

  it("matches objects without labels", function()
    assert.is_false(selector.matches({ a = "1" }, nil))
    assert.is_true(selector.matches("a!=1", json.null))
  end)

  it("says what is wrong with a selector", function()
    local function expression(operator, values)
      return { matchExpressions = { { key = "a", operator = operator, values = values } } }
    end
    local cases = {
      ["expected '('"] = "a in b",
      ["NUL byte"] = "a\0=b",
      ["not a number"] = 1,
      ["expected a map of labels"] = { "a" },
      ["the value of 'a' must be a string"] = { a = true },
      ["'1,b=2' is not a label value"] = { a = "1,b=2" },
      ["'!a' is not a label key"] = { ["!a"] = "1" },
      ["has only matchLabels and"] = { matchLabels = {}, matchExpression = {} },
      ["must be In, NotIn"] = expression("in", { "1" }),
      ["In for 'a' needs a list of values"] = expression("In", {}),
      ["Exists for 'a' takes no values"] = expression("Exists", { "1" }),
    }
    for message, invalid in pairs(cases) do
      local valid, err = selector.validate(invalid)
      assert.is_nil(valid)
      assert.matches(message, tostring(err), 1, true)
      assert.error_matches(function()
        selector.format(invalid)
      end, message, 1, true)
    end
    assert.is_true(selector.validate("a"))
  end)
end)
