---
a: &a {b: [0x1F, 0755, 1_0.5e3, yes, ~], "c": !!binary aGk=}
d:
  <<: [*a, {e: !!int "1"}]
  f: |
    text
--- >
folded
