std = "luajit"
max_line_length = 110
exclude_files = { "build/" }

-- Methods keep `self`, and callbacks their signature, whether or not they use it.
self = false
ignore = { "212/_.*" }

files["**/*_spec.lua"] = { std = "+busted" }
files["**/spec/"] = { std = "+busted" }

-- A `---@meta` stub names arguments and types that it never uses.
local find = io.popen("grep -rl --include='*.lua' '^---@meta' scripts runtime")
for stub in find:lines() do
  files[stub] = { ignore = { "211", "212", "241" }, max_comment_line_length = false }
end
find:close()
