"""Functions that several benchmarks time. They use only operators, so any library can run them."""


def expression(x):
    """25 ops on two inputs."""
    a, b = x[0], x[1]
    c = a * b + 2.0 * a - b / 3.0
    d = (c + a).relu() + (b - c).relu() * 0.5
    e = c * d - a**2 + -b
    f = (e + 1.5) * (d - c)
    return f / (e * e + 4.0) + a


def rk4_step(u, v, rates, dt):
    """One Runge-Kutta step of the Lotka-Volterra equations: 58 ops."""
    a, b, c, d = rates

    def slope(u, v):
        return a * u - b * u * v, c * u * v - d * v

    k1, l1 = slope(u, v)
    k2, l2 = slope(u + k1 * (dt / 2), v + l1 * (dt / 2))
    k3, l3 = slope(u + k2 * (dt / 2), v + l2 * (dt / 2))
    k4, l4 = slope(u + k3 * dt, v + l3 * dt)
    return (
        u + (k1 + k2 * 2.0 + k3 * 2.0 + k4) * (dt / 6),
        v + (l1 + l2 * 2.0 + l3 * 2.0 + l4) * (dt / 6),
    )


ODE_START = [1.1, 0.4, 0.1, 0.4, 10.0, 5.0]


def ode(x, steps):
    """The populations' product after `steps` steps, from four rates and two starting values."""
    rates, u, v = [x[i] for i in range(4)], x[4], x[5]
    for _ in range(steps):
        u, v = rk4_step(u, v, rates, 10 / steps)
    return u * v
