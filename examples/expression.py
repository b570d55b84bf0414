"""Build a small formula, differentiate it, and draw it."""

from pathlib import Path

from autograd import Value, draw, explain

a = Value(3.0, label="a")
b = Value(2.0, label="b")
c = Value(4.0, label="c")
y = ((a * a - b * c) / b).tanh()

y.backward()
print(f"y = tanh((a² − bc) / b) = {y:.4f}")
for x in (a, b, c):
    print(f"∂y/∂{x.label} = {x.grad:.4f}")

print("\nb is used twice, so its gradient is a sum:\n")
print(explain(y, b))

out = Path("out")
out.mkdir(exist_ok=True)
picture = draw(y)
picture.save(out / "expression.svg")
picture.save(out / "expression.html")
print(f"\nWrote {out / 'expression.svg'}. Open {out / 'expression.html'} to go step by step.")
