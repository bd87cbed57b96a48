---@meta
-- What `moonloop test` adds to luassert.

---@class luassert.internal
local assertions = {}

---Passes if `actual` has all that `expected` has. It may have more fields, though not more list items.
---@param expected any
---@param actual any
function assertions.subset(expected, actual) end
