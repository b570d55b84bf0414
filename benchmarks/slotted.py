"""The baseline for the plain engine: a minimal slotted node with stored local derivatives.

It makes no checks, and is otherwise as quick as this design gets.
"""


class Value:
    __slots__ = ("data", "grad", "children", "partials")

    def __init__(self, data, children=(), partials=()):
        self.data = data
        self.grad = 0.0
        self.children = children
        self.partials = partials

    def __add__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data + other.data, (self, other), (1.0, 1.0))

    def __sub__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data - other.data, (self, other), (1.0, -1.0))

    def __mul__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        return Value(self.data * other.data, (self, other), (other.data, self.data))

    def __truediv__(self, other):
        other = other if isinstance(other, Value) else Value(other)
        y = self.data / other.data
        return Value(y, (self, other), (1.0 / other.data, -y / other.data))

    def __rtruediv__(self, other):
        return Value(other) / self

    def __pow__(self, n):
        return Value(self.data**n, (self,), (n * self.data ** (n - 1),))

    def __neg__(self):
        return Value(-self.data, (self,), (-1.0,))

    def relu(self):
        on = self.data > 0.0
        return Value(self.data if on else 0.0, (self,), (1.0 if on else 0.0,))

    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        order, seen = [], set()

        def visit(node):
            seen.add(node)
            for child in node.children:
                if child not in seen:
                    visit(child)
            order.append(node)

        visit(self)
        visit = None  # breaks the closure's cycle, so that the graph is freed at once
        self.grad = 1.0
        for node in reversed(order):
            grad = node.grad
            for child, partial in zip(node.children, node.partials):
                child.grad += partial * grad
