local hash = require("moonloop.hash")
local json = require("moonloop.json")

describe("moonloop.hash", function()
  it("gives the standard digests", function()
    assert.equal("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", hash.sha256("abc"))
    assert.equal("70350f6027bce3713f6b76473084309b", hash.md5("a\0b"))
    assert.equal(
      "6afa9046a9579cad143a384c1b564b9a250d27d6f6a63f9f20bf3a7594c9e2c6",
      hash.hmac("sha256", "key", "text")
    )
    assert.equal("369e2959eb49450338b212748f77d8ded74847bb", hash.hmac("sha1", "key", "text"))
    assert.equal("cbf29ce484222325", hash.fnv1_64(""))
    assert.equal("340d8765a4dda9c2", hash.fnv1_64("foobar"))
    assert.equal(2761382378, hash.adler32(("\255"):rep(6000)))
  end)

  it("gives bytes on request", function()
    assert.equal("\x34\x0d\x87\x65\xa4\xdd\xa9\xc2", hash.fnv1_64("foobar", { raw = true }))
    assert.equal(32, #hash.sha256("", { raw = true }))
    assert.equal(64, #hash.hmac("sha512", "", "", { raw = true }))
  end)

  -- Digests are stored in clusters: changing this one would rewrite every child at an upgrade.
  it("never changes the digest of a table", function()
    local value = { d = "<é\n", c = json.array(), b = {}, a = { 1, 0.5, 1e21, json.null, true } }
    assert.equal("7a5f90a94fed0150e2efd05707ad8eaeb48b9bb169361d50e4b680ac29deb103", hash.table(value))
  end)
end)
