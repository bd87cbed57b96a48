local base64 = require("moonloop.base64")

describe("moonloop.base64", function()
  it("encodes and decodes each length", function()
    local cases = { [""] = "", f = "Zg==", fo = "Zm8=", foo = "Zm9v", ["\0\0\0\0"] = "AAAAAA==" }
    for bytes, text in pairs(cases) do
      assert.equal(text, base64.encode(bytes))
      assert.equal(bytes, base64.decode(text))
    end
  end)

  it("decodes every byte at every place in a group", function()
    for byte = 0, 255 do
      for length = 1, 4 do
        local bytes = "\170" .. string.char(byte):rep(length)
        assert.equal(bytes, base64.decode(base64.encode(bytes)))
        assert.equal(bytes, base64.decode(base64.encode(bytes, { url = true, padding = false })))
      end
    end
  end)

  it("has a form for URLs", function()
    assert.equal("+/8=", base64.encode("\251\255"))
    assert.equal("-_8", base64.encode("\251\255", { url = true, padding = false }))
    assert.equal("\251\255", base64.decode("-_\r\n8\n"))
  end)

  it("returns an error for bad text", function()
    for _, text in ipairs({ "Z", "Zg=", "Zm9v=", "====", "Zg==Zg==", "Zm 9v", "Zm9\255" }) do
      local bytes, err = base64.decode(text)
      assert.is_nil(bytes, text)
      assert.matches("^Invalid: invalid base64", tostring(err))
    end
  end)
end)
