local x509 = require("moonloop.x509")

-- These keys were made for this file, and protect nothing.
local CERTIFICATE = [[
-----BEGIN CERTIFICATE-----
MIIBwDCCAWagAwIBAgIUAbwkti6dKPMOKI1RHrGqAASwrFIwCgYIKoZIzj0EAwIw
ITEQMA4GA1UECgwHRXhhbXBsZTENMAsGA1UEAwwEc2hvcDAeFw0yNjEyMjUwODMy
NTVaFw0yNjEyMjYwODMyNTVaMCExEDAOBgNVBAoMB0V4YW1wbGUxDTALBgNVBAMM
BHNob3AwWTATBgcqhkjOPQIBBggqhkjOPQMBBwNCAAQcBBhFDTtLOSr4i6KwkJ/8
D2J300clKDn8Yhxr6DXw+ZN2t3GY7vJ3m2z5MrQ+f3M/dCjbn3kPilKVXcwNyh+0
o3wwejAdBgNVHQ4EFgQUHzqIAVhFJ+EqDX/2oSNpjjTDQjkwHwYDVR0jBBgwFoAU
HzqIAVhFJ+EqDX/2oSNpjjTDQjkwDwYDVR0TAQH/BAUwAwEB/zAnBgNVHREEIDAe
ggl6LmV4YW1wbGWHBAoAAAGCCyouYS5leGFtcGxlMAoGCCqGSM49BAMCA0gAMEUC
IEU9vpOmR/IFVfODezVQecspCzAHrXNcnITmhfa+CMFWAiEAj+tpRI0YS5OTOPJM
Aw3EV48LphyrqWCA6i6z6gy/h50=
-----END CERTIFICATE-----
]]
local KEY = [[
-----BEGIN PRIVATE KEY-----
MIGHAgEAMBMGByqGSM49AgEGCCqGSM49AwEHBG0wawIBAQQgxsZpmBcsNgiNG06A
IgXnop8kIfgrnp+W7jDcYy8axoOhRANCAAQcBBhFDTtLOSr4i6KwkJ/8D2J300cl
KDn8Yhxr6DXw+ZN2t3GY7vJ3m2z5MrQ+f3M/dCjbn3kPilKVXcwNyh+0
-----END PRIVATE KEY-----
]]
local ENCRYPTED_KEY = [[
-----BEGIN ENCRYPTED PRIVATE KEY-----
MIHsMFcGCSqGSIb3DQEFDTBKMCkGCSqGSIb3DQEFDDAcBAjwFNdkuFwq7wICCAAw
DAYIKoZIhvcNAgkFADAdBglghkgBZQMEASoEEDQwlyna3UfFajmfKLDxJP0EgZDI
wSGTix1zppmTwjKtJOnGPvc21z3o5nXdwLhgpF16t24xiTe/gjosQMbgeMqtdJ+E
ceP0u9EN0Yv3cWEro/5iqtj2hn4dSw0vD4ZFV7Q+p5ZNcuHTbu7QQPyP/oB145W1
KR2MqV6qcdqmJaSxKwSvt55xK3VMm2L1up1f9QtOhLzkJtrXOwgoTq6VwrfNzdY=
-----END ENCRYPTED PRIVATE KEY-----
]]
local OTHER_CERTIFICATE = [[
-----BEGIN CERTIFICATE-----
MIIBNDCB56ADAgECAhRrKDjvw4ZghatBw7+VHo3IBUwuqjAFBgMrZXAwEDEOMAwG
A1UEAwwFb3RoZXIwHhcNMjYxMjI1MDgzMjU1WhcNMjYxMjI2MDgzMjU1WjAQMQ4w
DAYDVQQDDAVvdGhlcjAqMAUGAytlcAMhAI7YFubTkNSQB5I3RzlcmUp9bK+w+J8O
sfHaB6QKaX8Wo1MwUTAdBgNVHQ4EFgQU2RkLnSVAlufyoNpM8Yh17mdVTz4wHwYD
VR0jBBgwFoAU2RkLnSVAlufyoNpM8Yh17mdVTz4wDwYDVR0TAQH/BAUwAwEB/zAF
BgMrZXADQQBD54iYhEl5LaoMk9Gbh0SWeFF+Sk2j7KvF1MdRjg0M21pgVv6pIn3B
beRF1jQVztl7yTQsyp6nJwC0At5dXpMM
-----END CERTIFICATE-----
]]
local OTHER_KEY = [[
-----BEGIN PRIVATE KEY-----
MC4CAQAwBQYDK2VwBCIEIAx/kk78rxl3VC7ckf8cVC+MWjRSrPaHbzqzW1OWQ9qO
-----END PRIVATE KEY-----
]]

describe("moonloop.x509", function()
  it("describes the first certificate", function()
    assert.same({
      dns_names = { "z.example", "*.a.example" },
      subject = "CN=shop,O=Example",
      not_before = 1798187575,
      not_after = 1798273975,
    }, x509.parse(KEY .. CERTIFICATE .. OTHER_CERTIFICATE))
    assert.same({}, assert(x509.parse(OTHER_CERTIFICATE)).dns_names)
  end)

  it("returns an error without a whole certificate", function()
    for _, text in ipairs({ "", KEY, CERTIFICATE:sub(1, 200) }) do
      local certificate, err = x509.parse(text)
      assert.is_nil(certificate)
      assert.equal("Invalid: no valid PEM certificate was found", tostring(err))
    end
  end)

  it("tells a certificate's key from another", function()
    assert.is_true(x509.key_matches(CERTIFICATE, KEY))
    assert.is_true(x509.key_matches(OTHER_CERTIFICATE, OTHER_KEY))
    assert.is_false(x509.key_matches(CERTIFICATE, OTHER_KEY))
  end)

  it("refuses an encrypted key", function()
    local matches, err = x509.key_matches(CERTIFICATE, ENCRYPTED_KEY)
    assert.is_nil(matches)
    assert.matches("unencrypted PEM private key", tostring(err))
  end)
end)
