-- Seeded properties: every run tries the same values.
local json = require("moonloop.json")
local selector = require("moonloop.selector")
local yaml = require("moonloop.yaml")

local random = math.random

local function pick(list)
  return list[random(#list)]
end

local function several(most, make)
  local list = json.array()
  for i = 1, random(0, most) do
    list[i] = make()
  end
  return list
end

-- stylua: ignore
local PIECES = {
  "a", "key", " ", "\n", "\n", "\r", "\t", "\0", '"', "'", "\\", "/", "]", "}", ":", "-", "#", "%",
  "<<", "---", "no", "~", "1", "0x", ".",
  "é", "😀", "\127", "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "\u{ffff}",
}

local function random_text()
  return table.concat(several(5, function()
    return pick(PIECES)
  end))
end

local function random_value(depth)
  local kind = random(depth > 0 and 8 or 5)
  local function inner()
    return random_value(depth - 1)
  end
  if kind <= 2 then
    return random_text()
  elseif kind == 3 then
    return pick({ true, false, json.null, 2 ^ 53, random(-1e9, 1e9) })
  elseif kind <= 5 then
    return (random() - 0.5) * 2 ^ pick({ random(-1074, 52), random(-30, 30), random(100, 1023) })
  elseif kind == 6 then
    return several(pick({ 3, 20 }), inner)
  end
  local map = {}
  for _, key in ipairs(several(pick({ 3, 20 }), random_text)) do
    map[key] = inner()
  end
  return map
end

describe("random values", function()
  before_each(function()
    math.randomseed(1)
  end)

  it("survive JSON in every style", function()
    for _ = 1, 300 do
      local value = random_value(3)
      for _, options in ipairs({ {}, { html = true }, { indent = 2 } }) do
        local decoded = json.decode(json.encode(value, options))
        assert.same(value, decoded)
        assert.equal(json.encode(value), json.encode(decoded))
      end
    end
  end)

  it("are read the same by another JSON decoder", function()
    for _ = 1, 300 do
      local value = random_value(3)
      assert.same(value, require("cjson").decode(json.encode(value)))
    end
  end)

  it("survive YAML", function()
    for _ = 1, 1000 do
      local value = random_value(2)
      local text = yaml.encode(value)
      assert.equal(json.encode(value), json.encode((yaml.decode(text))), text)
    end
  end)

  it("match a formatted selector just when they meet each requirement", function()
    local keys, values = { "a", "in", "x.io/b" }, { "", "1", "notin", "A_b" }
    local function random_expression()
      local expression = { key = pick(keys), operator = pick({ "In", "NotIn", "Exists", "DoesNotExist" }) }
      expression.values = expression.operator:find("In$") and { pick(values), pick(values) }
      return expression
    end
    for _ = 1, 1000 do
      local labels = { [pick(keys)] = pick(values), [pick(keys)] = pick(values) }
      local expressions, expected = several(3, random_expression), true
      for _, expression in ipairs(expressions) do
        local value, listed = labels[expression.key], expression.values
        local found = value ~= nil and (not listed or value == listed[1] or value == listed[2])
        expected = expected and found == (expression.operator:find("Not") == nil)
      end
      local text = selector.format({ matchExpressions = expressions })
      assert.equal(expected, selector.matches(text, labels), text)
    end
  end)
end)
