---@meta moonloop.x509
-- Reads certificates. It checks no chain, expiry or name.

local M = {}

---@class ml.Certificate
---@field dns_names string[] from subjectAltName, in order
---@field subject string as in RFC 2253: "CN=shop,O=Example"
---@field not_before integer Unix seconds
---@field not_after integer Unix seconds

---The first certificate in the text.
---@param pem string
---@return ml.Certificate?
---@return ml.Error?
function M.parse(pem) end

---Whether this is the first certificate's private key; nil and an error if either is unreadable, as
---an encrypted key is.
---@param certificate_pem string
---@param key_pem string
---@return boolean?
---@return ml.Error?
function M.key_matches(certificate_pem, key_pem) end

return M
