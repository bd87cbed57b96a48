local json = require("moonloop.json")
local yaml = require("moonloop.yaml")

describe("moonloop.yaml", function()
  it("decodes to the values that JSON does", function()
    assert.equal('{"a":[],"b":{},"c":null,"d":true}', json.encode((yaml.decode("a: []\nb: {}\nc:\nd: yes"))))
    assert.equal(json.null, yaml.decode("# nothing"))
    assert.is_false(yaml.decode("false"))
  end)

  it("decodes several documents only when asked to", function()
    assert.same({ { a = 1 }, { 2 } }, yaml.decode_all("a: 1\n---\n---\n- 2"))
    local _, err = yaml.decode("a: 1\n---\n- 2")
    assert.same({ reason = "Invalid", message = "expected one YAML document, but found 2" }, err)
  end)

  it("returns an error with the line", function()
    local value, err = yaml.decode("a: 1\nb: c: d")
    assert.is_nil(value)
    assert.matches("^Invalid: invalid YAML at line 2, column 5", tostring(err))
  end)

  it("encodes in block style, quoting what could be misread", function()
    local value = {
      rules = { { groups = { "", "apps/v1", "no", "0755" }, verbs = json.array() }, { { 1e21 } } },
      script = "one\n\n  two\n",
      y = "a: b",
    }
    local expected = [[
rules:
  - groups:
      - ""
      - apps/v1
      - "no"
      - "0755"
    verbs: []
  - - - 1.0e+21
script: |
  one

    two
"y": "a: b"
]]
    assert.equal(expected, yaml.encode(value))
  end)

  it("encodes very long keys", function()
    local value = { { [("k"):rep(2000)] = { a = 1, b = 2 } } }
    assert.same(value, yaml.decode(yaml.encode(value)))
  end)
end)
