local json = require("moonloop.json")
local time = require("moonloop.time")

describe("moonloop.time", function()
  it("formats and parses dates across the calendar", function()
    local cases = {
      ["0001-01-01T00:00:00Z"] = -62135596800,
      ["1969-12-31T23:59:59Z"] = -1,
      ["2000-02-29T12:00:00Z"] = 951825600,
      ["2026-01-02T03:04:05Z"] = 1767323045,
      ["2100-03-01T00:00:00Z"] = 4107542400,
      ["9999-12-31T23:59:59Z"] = 253402300799,
    }
    for text, seconds in pairs(cases) do
      assert.equal(text, time.format(seconds))
      assert.equal(seconds, time.parse(text))
    end
  end)

  it("writes a fraction only when asked", function()
    assert.equal("2026-01-02T03:04:05Z", time.format(1767323045.9999997))
    assert.equal("2026-01-02T03:04:05.678Z", time.format(1767323045.678, { digits = 3 }))
  end)

  it("reads fractions and offsets", function()
    assert.equal(1767323045.25, time.parse("2026-01-01T21:34:05.250000000-05:30"))
  end)

  it("returns an error for what is no time", function()
    local cases = {
      json.null,
      "",
      "2026-01-02",
      "2026-01-02T03:04:05",
      "2026-01-02T03:04:05.Z",
      "2026-01-02T24:00:00Z",
      "2026-13-01T00:00:00Z",
      "2100-02-29T00:00:00Z",
      "2026-01-02T03:04:05+24:00",
    }
    for _, text in ipairs(cases) do
      local seconds, err = time.parse(text)
      assert.is_nil(seconds)
      assert.matches("is not an RFC 3339 time", tostring(err))
    end
  end)

  it("reads Go durations", function()
    local cases =
      { ["0"] = 0, ["1m30s"] = 90, ["-1.5h"] = -5400, ["300ms"] = 0.3, [".5s"] = 0.5, ["2µs"] = 2e-6 }
    for text, seconds in pairs(cases) do
      assert.equal(seconds, time.duration(text))
    end
  end)

  it("returns an error for what is no duration", function()
    for _, text in ipairs({ "", "5", "s", ".s", "1d", "1m 2s", "1.2.3s", "1e3s", "9999999h" }) do
      local seconds, err = time.duration(text)
      assert.is_nil(seconds, text)
      assert.matches("is not a duration", tostring(err))
    end
  end)
end)
