local url = require("moonloop.url")

describe("moonloop.url", function()
  it("leaves only the unreserved characters of RFC 3986", function()
    for byte = 0, 255 do
      local character = string.char(byte)
      local expected = character:find("^[A-Za-z0-9._~-]") and character or ("%%%02X"):format(byte)
      assert.equal("a" .. expected .. "b", url.escape("a" .. character .. "b"))
    end
    assert.equal("", url.escape(""))
  end)

  it("keeps what it is told to", function()
    assert.equal("a/b%20c%00", url.escape("a/b c\0", { keep = "/" }))
    assert.equal("a%2Fb", url.escape("a/b", {}))
  end)

  it("takes long text, and then short text", function()
    assert.equal(("%20"):rep(100000), url.escape((" "):rep(100000)))
    assert.equal("%2B", url.escape("+"))
  end)

  it("raises on a wrong argument", function()
    assert.error_matches(function()
      url.escape("a", { keep = true })
    end, "keep must be a string")
    assert.error_matches(function()
      url.escape(nil)
    end, "string expected")
  end)
end)
