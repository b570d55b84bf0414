"""`autograd.compile`, called from Python: beside the plain engine, CasADi and JAX."""

import random
import time

import numpy as np

import autograd
import nn
from benchmarks.harness import check_equal, duration, peer, race
from benchmarks.problems import ODE_START, expression, ode, rk4_step

casadi, jax = peer("casadi"), peer("jax")


def compare(title, contenders, per=1):
    check_equal({name: np.hstack(work(), dtype=float) for name, work in contenders.items()})
    race(title, contenders, per=per)


def first_result(title, f, x):
    start = time.perf_counter()
    program = autograd.compile(f, x)
    program.value_and_grad(x)
    print(f"{title}, recording to first gradient: {duration(time.perf_counter() - start)}")
    return program


def with_casadi(f, x):
    symbols = casadi.SX.sym("x", len(x))
    y = f(symbols)
    buffer, evaluate = casadi.Function("f", [symbols], [y, casadi.gradient(y, symbols)]).buffer()
    value, gradient = np.zeros(1), np.zeros(len(x))
    buffer.set_arg(0, memoryview(x))
    buffer.set_res(0, memoryview(value))
    buffer.set_res(1, memoryview(gradient))

    def work(keep=buffer):
        evaluate()
        return value, gradient

    return work


def with_jax(x, steps):
    jax.config.update("jax_enable_x64", True)

    def f(x):
        def step(state, _):
            return rk4_step(*state, x[:4], 10 / steps), None

        (u, v), _ = jax.lax.scan(step, (x[4], x[5]), None, length=steps)
        return u * v

    both, on_device = jax.jit(jax.value_and_grad(f)), jax.numpy.asarray(x)
    return lambda: jax.block_until_ready(both(on_device))


def irregular(nodes):
    def f(x):
        source, values = random.Random(0), list(x)
        while len(values) < nodes // 2:
            a, b = values[-1], source.choice(values[-50:])
            values.append(source.choice([a.__add__, a.__sub__, a.__mul__])(b).sin())
        return values[-1]

    return f


def main():
    x = [1.5, -0.7]
    program, array = first_result("25-op expression", expression, x), np.array(x)

    def plain():
        xs = [autograd.Value(number) for number in x]
        y = expression(xs)
        y.backward()
        return y.data, [v.grad for v in xs]

    for kind, given in (("list", x), ("array", array)):
        contenders = {"ours": lambda given=given: program.value_and_grad(given), "plain": plain}
        compare(f"25-op expression, value and gradient from a {kind}", contenders)

    x = np.array(ODE_START)
    for steps in (200, 37, 1000):
        title, f = f"{steps}-step RK4 solve", lambda x, steps=steps: ode(x, steps)
        program = first_result(title, f, x)
        contenders = {"ours": lambda program=program: program.value_and_grad(x)}
        if casadi:
            contenders["CasADi SX"] = with_casadi(f, x)
        if jax:
            contenders["JAX"] = with_jax(x, steps)
        compare(f"{title}, value and gradient", contenders)

    for nodes in (20_000, 200_000):
        first_result(f"{nodes:,} irregular nodes", irregular(nodes), [0.5, 0.25])
    for width in (32, 1000):
        model = nn.MLP(width, [width, 1], seed=0)
        first_result(f"A {width}-{width}-1 network", model, np.zeros(width))


if __name__ == "__main__":
    main()
