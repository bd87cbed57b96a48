-- The scripts to run: the built-in ones, overlaid module by module with a user's.
local files = require("host.files")
local native = require("host.native")
local sorted_pairs = require("moonloop").sorted_pairs

---@class host.Source
---@field path string how errors name it
---@field text string

---A user's modules by name, such as "ingress.hooks".
---@alias host.Overlay table<string, host.Source>

local M = {}

M.MAX_FILE = 1024 * 1024
local MAX_FILES, MAX_DEPTH, MAX_MIB = 2000, 16, 16

---The module that a file holds: "a/b.lua", "a.b.lua" and "a/b/init.lua" are all "a.b". Specs, hidden
---files and editors' leftovers hold none.
---@param path string relative to the scripts folder, or a ConfigMap key
---@return string?
function M.module_of(path)
  local stem = path:match("^(.+)%.lua$")
  if not stem or ("/" .. stem):find("/[.#~]") or stem:find("_spec$") or stem:find("^spec[./]") then
    return nil
  end
  return (stem:gsub("/", "."):gsub("%.init$", ""))
end

---@param texts table<string, string> by path or ConfigMap key
---@param folder? string put before each path in errors
---@return host.Overlay?
---@return string? error
function M.from_texts(texts, folder)
  local overlay = {}
  for name, text in sorted_pairs(texts) do
    local module, path = M.module_of(name), folder and folder .. "/" .. name or name
    if module and overlay[module] then
      return nil, ("%s and %s are both the module %s"):format(overlay[module].path, path, module)
    elseif module and (module .. "."):find("^moonloop%.") then
      return nil, path .. ": moonloop's own modules cannot be replaced"
    elseif module and (text:find("^\255\254") or text:find("^\254\255")) then
      return nil, path .. ": it is saved as UTF-16; save it as UTF-8"
    elseif module then
      overlay[module] = { path = path, text = text }
    end
  end
  return overlay
end

---@param root string
---@param prefix string
---@param found { texts: table<string, string>, folders: string[], count: integer, size: integer }
---@param depth integer
---@return string? error
local function walk(root, prefix, found, depth)
  local folder = root .. "/" .. prefix
  local names, err = native.scandir(prefix == "" and root or folder)
  if not names then
    return err
  elseif depth > MAX_DEPTH then
    return ("%s: folders are nested more than %d deep (a loop of links?)"):format(folder, MAX_DEPTH)
  end
  table.insert(found.folders, folder)
  for _, name in ipairs(names) do
    local path = prefix .. name
    local info = not name:find("^%.") and path ~= "spec" and native.stat(folder .. name)
    if info and info.type == "folder" then
      err = walk(root, path .. "/", found, depth + 1)
    elseif info and info.type == "file" and M.module_of(path) then
      found.count = found.count + 1
      found.texts[path], err = files.read(folder .. name, M.MAX_FILE)
      found.size = found.size + #(found.texts[path] or "")
      -- Edits to a linked file happen in the folder that it really lives in.
      table.insert(found.folders, (native.realpath(folder .. name) or folder):match("^(.*/)"))
    end
    if err or found.count > MAX_FILES then
      return err or ("%s holds more than %d scripts"):format(root, MAX_FILES)
    elseif found.size > MAX_MIB * 2 ^ 20 then
      return ("%s holds more than %d MiB of scripts"):format(root, MAX_MIB)
    end
  end
end

---@param folder? string nil gives an empty overlay
---@return host.Overlay?
---@return string? error
---@return string[] folders where a change could alter the result
function M.from_folder(folder)
  if not folder then
    return {}, nil, {}
  end
  folder = folder:match("^(.-)/*$")
  local found = { texts = {}, folders = {}, count = 0, size = 0 }
  local err = walk(folder, "", found, 0)
  if err then
    return nil, err, found.folders
  end
  local overlay, clash = M.from_texts(found.texts, folder ~= "." and folder or nil)
  return overlay, clash, found.folders
end

---@param lower host.Overlay
---@param upper host.Overlay
---@return host.Overlay
function M.stack(lower, upper)
  local overlay = {}
  for _, layer in ipairs({ lower, upper }) do
    for module, source in pairs(layer) do
      overlay[module] = source
    end
  end
  return overlay
end

---@type table<string, string>?
local builtin_modules

---Each built-in module that a user may replace, with its path below a scripts folder. Do not change it.
---@return table<string, string>
function M.builtin_modules()
  if builtin_modules then
    return builtin_modules
  end
  local modules = {}
  for _, embedded in ipairs(native.builtin_paths()) do
    local path = embedded:match("^scripts/(.*)$")
    local module = path and not path:find("^moonloop/") and M.module_of(path)
    if module then
      modules[module] = path
    end
  end
  builtin_modules = modules
  return modules
end

---@param overlay host.Overlay
---@param module string
---@return host.Source?
function M.find(overlay, module)
  if overlay[module] then
    return overlay[module]
  end
  local stem = module:gsub("%.", "/")
  for _, path in ipairs({ stem .. ".lua", stem .. "/init.lua" }) do
    local text = native.builtin("scripts/" .. path)
    if text then
      return { path = path, text = text }
    end
  end
end

---The names of the controllers among these modules, sorted.
---@param modules table<string, any>
---@return string[]
function M.controllers(modules)
  local names = {}
  for module in sorted_pairs(modules) do
    if not module:find(".", 1, true) and module ~= "lib" then
      names[#names + 1] = module
    end
  end
  return names
end

---The built-in controllers and the overlay's, sorted.
---@param overlay host.Overlay
---@return string[]
function M.all_controllers(overlay)
  return M.controllers(M.stack(M.builtin_modules() --[[@as table]], overlay))
end

---A short digest that names this version of the scripts, wherever they came from.
---@param overlay host.Overlay
---@return string
function M.version(overlay)
  local parts = {}
  for module, source in sorted_pairs(overlay) do
    parts[#parts + 1] = ("%s\n%d\n"):format(module, #source.text) .. source.text
  end
  return require("moonloop.hash").sha256(table.concat(parts)):sub(1, 12)
end

---Why a file is not Lua source, with its path and line.
---@param source host.Source
---@return string?
function M.syntax_error(source)
  if source.text:byte() == 27 then
    return source.path .. ":1: bytecode cannot be loaded, only Lua source"
  end
  return (select(2, load(source.text, "@" .. source.path, "t")))
end

---The controllers that the overlay adds, or has a module of, sorted.
---@param overlay host.Overlay
---@return string[]
function M.touched_controllers(overlay)
  local roots, names = {}, {}
  for module in pairs(overlay) do
    roots[module:match("^[^.]*")] = true
  end
  for _, name in ipairs(M.all_controllers(overlay)) do
    names[#names + 1] = roots[name] and name or nil
  end
  return names
end

---Lets the host's own `require` find the overlay before the built-in modules.
---@param overlay host.Overlay
function M.install(overlay)
  table.insert(package.loaders, 2, function(module)
    local source = overlay[module]
    return source and assert(load(source.text, "@" .. source.path, "t")) or ""
  end)
end

return M
