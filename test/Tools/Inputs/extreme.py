"""Prints a kernel that has COUNT of KIND: `extreme.py KIND COUNT`."""

import sys

kind, count = sys.argv[1], int(sys.argv[2])
TILE = "tensor<256xf32>"
LOAD = f"tile.load %x[span %n] : !tile.array<?xf32> -> {TILE}"
STORE = f"tile.store {{}}, %x[span %i] : {TILE}, !tile.array<?xf32>"

if kind == "loops":
    body = "".join(f"scf.for %k{k} = %i to %n step %n : i64 {{\n" for k in range(count))
    body += f"%w = {LOAD}\n{STORE.format('%w')}" + "}" * count
elif kind == "branches":
    body = "scf.if %flag {\n" * count + STORE.format("%v0") + "}" * count
elif kind == "scans":
    body = "".join(
        f"%v{k + 1} = tile.scan %v{k} axis 0 (%a: f32, %b: f32) {{\n"
        f"%c = arith.addf %a, %b : f32\ntile.yield %c : f32\n}} : {TILE}\n"
        for k in range(count)
    ) + STORE.format(f"%v{count}")
else:
    print('#call0 = loc("a.py":1:1)')
    for k in range(count):
        print(f"#call{k + 1} = loc(callsite(#call{k} at #call{k}))")
    body = {"calls": STORE.format("%v0"), "invalid-calls": 'tile.require %flag, ""'}[kind]
    body += f" loc(#call{count})"

print(f"""tile.kernel @extreme(%x: !tile.array<?xf32>, %n: i64, %flag: i1) {{
tile.grid (%i) in (%n) {{
%v0 = {LOAD}
{body}
}}
}}""")
