local json = require("moonloop.json")

local function refuses(value, message)
  assert.error_matches(function()
    json.encode(value)
  end, message, 1, true)
end

describe("moonloop.json", function()
  it("keeps empty arrays, empty objects and null apart", function()
    local text = '{"a":[],"b":{},"c":null,"d":[null,[],{}],"e":"a/b"}'
    local value = json.decode(text)
    assert.equal(text, json.encode(value))
    assert.is_true(json.is_array(value.a))
    assert.is_nil(getmetatable(value.b))
    assert.equal(require("cjson").null, value.c)
  end)

  it("sorts keys bytewise", function()
    assert.equal(
      '{"":1,"B":2,"a":3,"ab":4,"é":5}',
      json.encode({ ab = 4, a = 3, ["é"] = 5, B = 2, [""] = 1 })
    )
  end)

  it("takes the last of two equal keys, in an object of any size", function()
    assert.same({ a = 2 }, json.decode('{"a":1,"a":2}'))
    assert.same({ a = 2, b = 0 }, json.decode('{"a":1,' .. ('"b":0,'):rep(40) .. '"a":2}'))
  end)

  it("marks and unmarks tables", function()
    assert.equal(
      "[[],[],{},{}]",
      json.encode({ json.array(), json.array(json.null), json.object(json.array()), {} })
    )
    assert.error_matches(function()
      json.object({ 1 })
    end, "cannot be an object")
  end)

  it("names the type of a value", function()
    local types = {}
    for i, value in ipairs(json.decode('[null,false,1,99999999999999999999,"",[],{}]')) do
      types[i] = json.type(value)
    end
    assert.same({ "null", "boolean", "number", "number", "string", "array", "object" }, types)
    assert.equal("object", json.type(json.ordered({ { "a", 1 } })))
    assert.is_nil(json.type(print))
    assert.is_false(json.is_array(nil))
  end)

  it("keeps integers exact up to 2^53, and boxes larger ones", function()
    local text = "[9007199254740992,-9007199254740993,-9007199254740993,9007199254740994,1e999]"
    local list = json.decode(text)
    assert.equal(2 ^ 53, list[1])
    assert.equal("-9007199254740993", tostring(list[2]))
    assert.is_true(list[2] == list[3])
    assert.is_false(list[2] == list[4])
    assert.equal(text, json.encode(list))
  end)

  it("writes ordered objects as given, without nil values", function()
    local value = json.ordered({ { "gone", nil }, { "z", false }, { "a", json.ordered() } })
    assert.equal('{"z":false,"a":{}}', json.encode(value))
  end)

  it("escapes as Go does when asked", function()
    local text = '<>&"\\\b\f\n\r\t\1\127/\u{85}\u{2028}\u{2029}é'
    local escaped = [["\u003c\u003e\u0026\"\\\b\f\n\r\t\u0001]] .. '\127/\u{85}\\u2028\\u2029é"'
    assert.equal(escaped, json.encode(text, { html = true }))
  end)

  it("indents", function()
    assert.equal('{\n  "a": [\n    1,\n    {}\n  ]\n}', json.encode({ a = { 1, {} } }, { indent = 2 }))
  end)

  it("returns an error for bad text", function()
    local value, err = json.decode('{"a":}')
    assert.is_nil(value)
    assert.equal("Invalid: invalid JSON at line 1, column 6: expected a value", tostring(err))
  end)

  it("says what it cannot encode, and where", function()
    local cycle = { a = {} }
    cycle.a.b = cycle
    refuses({ spec = { ports = { 1, 0 / 0 } } }, "cannot encode NaN as JSON, at spec.ports[2]")
    refuses({ labels = { ["a.b"] = print } }, 'a function as JSON, at labels["a.b"]')
    refuses(math.huge, "infinity")
    refuses(cycle, "a table that contains itself as JSON, at a.b")
    refuses({ a = { 1, b = 2 } }, "a list mixed with string keys as JSON, at a")
    refuses(json.array({ b = 2 }), "a list mixed with string keys")
    refuses({ a = { 1, nil, 3 } }, "a sparse list as JSON, at a")
    refuses({ [0] = 1 }, "neither a string nor a position")
    refuses({ a = "\255" }, "invalid UTF-8 as JSON, at a")
    refuses({ ["\255"] = 1 }, "invalid UTF-8")
    refuses(json.ordered({ { "a", 1 }, { "a", 2 } }), "a repeated key as JSON, at a")
    refuses(json.ordered({ "a" }), "not { key, value }")
  end)

  it("goes 1000 levels deep, and no further", function()
    local text = ('{"a":1,"b":'):rep(999) .. "[]" .. ("}"):rep(999)
    local value = json.decode(text)
    assert.equal(text, json.encode(value))
    refuses({ value }, "nested too deeply")
  end)

  it("stops when shared tables multiply into too much text", function()
    local value = { ("x"):rep(2 ^ 20) }
    for _ = 1, 40 do
      value = { value, value }
    end
    refuses(value, "more than 64 MiB")
  end)

  describe("decode with fields", function()
    local function kept(text, ...)
      return json.encode((json.decode(text, { fields = { ... } })))
    end

    it("keeps only those paths", function()
      assert.equal('[{"a":1},{}]', kept('[{"a":1,"b":2},{"b":3}]', "[].a"))
      assert.equal('{"a":{"b":[1]},"d":null}', kept('{"a":{"b":[1],"c":2},"d":null,"e":3}', "a.b", "d"))
    end)

    it("keeps the type of a value that has none of them", function()
      for text, expected in pairs({ ["[1]"] = "[]", ['{"b":1}'] = "{}", ['"a"'] = '"a"', null = "null" }) do
        assert.equal(expected, kept(text, "a"))
      end
    end)

    it("still checks the text that it leaves out", function()
      assert.equal("Invalid", select(2, json.decode('{"a":1,"b":tru}', { fields = { "a" } })).reason)
    end)

    it("raises on a bad path or list", function()
      assert.error_matches(function()
        kept("{}", "a..b")
      end, "invalid path 'a..b'", 1, true)
      assert.error_matches(function()
        kept("{}", "a", 1)
      end, "fields must be a list of paths")
    end)
  end)
end)
