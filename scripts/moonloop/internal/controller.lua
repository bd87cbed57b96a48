-- The one controller that this state runs. declare/init.lua fills it in, and the rest only reads it.

---@class ml.internal.Controller
---@field name string
---@field manager string its field manager
---@field input ml.internal.Input
---@field settings table<string, any>
---@field kinds table<ml.Kind, ml.internal.Kind>
---@field owned ml.internal.Kind[]
---@field reconcilers table<string, ml.internal.Reconciler>
---@field declared string[] the names of the script's own reconcilers
---@field offered table<string, string> its hooks, with their help
---@field hooks table<string, function> the user's
return {}
