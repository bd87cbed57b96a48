local xml = require("moonloop.xml")

local function problem(text)
  local root, err = xml.decode(text)
  assert.is_nil(root)
  return tostring(err)
end

describe("moonloop.xml", function()
  it("decodes elements, attributes and text", function()
    assert.same({
      name = "a",
      attributes = { b = "&é" },
      text = "",
      children = {
        { name = "x:c", attributes = {}, text = " <1> ", children = {} },
        { name = "d", attributes = {}, text = " ", children = {} },
      },
    }, xml.decode('<a b="&amp;&#233;">\n <x:c> &lt;1<![CDATA[>]]> </x:c><!-- no --><d> </d></a>'))
  end)

  it("finds by path", function()
    local root = xml.decode("<r>t<set/><set><item>1</item><other/><item>2</item></set>u</r>")
    assert.equal(2, #xml.children(root, "set/item"))
    assert.equal("1", xml.text(root, "set/item"))
    assert.equal("tu", xml.text(root))
    assert.is_nil(xml.text(xml.child(root, "absent"), "item"))
    assert.same({}, xml.children(nil, "item"))
  end)

  it("refuses every truncation", function()
    local text = "<a><b>text</b></a>"
    for length = 0, #text - 1 do
      assert.matches("^Invalid: invalid XML at line 1", problem(text:sub(1, length)))
    end
  end)

  it("refuses a DTD, and entities that it does not know", function()
    assert.matches("a DTD is not allowed", problem('<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>'))
    assert.matches("undefined entity", problem("<a>&e;</a>"))
  end)

  it("has limits", function()
    assert.is_table((xml.decode(("<a>"):rep(200) .. ("</a>"):rep(200))))
    assert.matches("nested too deeply", problem(("<a>"):rep(200) .. "<a/>"))
    assert.matches("too many elements", problem("<a>" .. ("<b/>"):rep(1e6) .. "</a>"))
    assert.matches("larger than 32 MiB", problem((" "):rep(2 ^ 25 + 1)))
  end)
end)
