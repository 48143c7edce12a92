"""What `jax.jit` emits for everyday code gives on the interpreter what it gives in JAX."""

import numpy as np
import pytest

import workbench as wb
from workbench.ir.native.worker import Job

# x, y: 6×6 floats. v: 6 floats. n, m: 6×6 integers of either sign. i: indices, some outside.
EXPRESSIONS = """
jax.nn.softmax(x @ y) + jax.nn.gelu(x, approximate=False) + jax.nn.softplus(y)
[f(x / 4) for f in (jnp.arcsin, jnp.arccos, jnp.arctan, jnp.sinh, jnp.cosh, jnp.arcsinh, jnp.arctanh, jnp.tan, jnp.square, jnp.cbrt, jnp.expm1)]
[f(abs(x) + 1) for f in (jnp.arccosh, lax.lgamma, lax.digamma, lax.erfc, lax.bessel_i1e, lax.rsqrt, jnp.log1p)]
lax.erf_inv(x / 4), lax.zeta(abs(x) + 2, abs(y) + 1), lax.polygamma(np.float32(1), abs(x) + 1), jnp.nextafter(x, y)
jnp.round(x * 2), lax.round(jnp.array([-2.5, -0.5, 0.5, 0.49999997]) + 0 * v[0]), jnp.sign(x), jnp.fmod(x, y), x % y, abs(x) ** y
n // m, n % m, lax.div(n, m), lax.rem(n, m), n**3, abs(n), -n, jnp.sign(n), lax.pow(x, n)
lax.div(n.astype("uint8"), m.astype("uint8")), lax.rem(n.astype("uint32"), m.astype("uint32"))
lax.shift_left(n, m * 9), lax.shift_right_logical(n, m * 9), lax.shift_right_arithmetic(n, m * 9)
lax.clz(n), lax.clz(n.astype("uint8")), lax.population_count(n.astype("int16")), ~n, n ^ m, (n > 0) ^ (m > 0)
[(x * 200).astype(t) for t in ("int8", "uint8", "bool", "bfloat16", "float16", "complex64")], (x * 1e19).astype("int64"), (x * 1e19).astype("uint64"), (x / 0 * n).astype("int32")
lax.bitcast_convert_type(x, "uint8"), lax.bitcast_convert_type(n[:, :2], "int64"), lax.bitcast_convert_type(x, "int32")
lax.reduce_precision(x * 1e3, 4, 3), lax.reduce_precision(x / 100, 4, 0), x.astype(jnp.float8_e4m3fn).astype("bfloat16")
(n.astype(jnp.int4) * m.astype(jnp.int4)).astype("int32"), n.astype(jnp.uint4).astype("int32")
jnp.maximum(x * 0, y * 0).view("int32"), jnp.minimum(x * 0, y * 0).view("int32"), jnp.clip(x, -1, y), jnp.isinf(x / n), jnp.isnan(x * 0 / n)
jnp.sort(x / n * m, axis=0), jnp.argsort(n), jnp.argsort(n, descending=True), jnp.median(x), lax.sort((n, m, x), num_keys=2)
jnp.sort(jnp.concatenate([x.ravel(), y[0]])), lax.top_k(n, 3), lax.top_k(x, 2), jnp.searchsorted(jnp.sort(v), x)
x.sum(), x.max(0), n.prod(1), jnp.argmax(n, 1), jnp.var(x, 0), (n > 0).any(0), x[:0].sum(0), jnp.linalg.norm(x)
jnp.cumsum(x, 1), jnp.cumprod(n, 0), lax.cummax(x, 0, reverse=True), lax.cumlogsumexp(v), lax.associative_scan(jnp.add, v)
lax.reduce_window(x, 0.0, lax.add, (2, 3), (2, 1), ((1, 2), (0, 1)), (2, 1), (1, 2)), lax.reduce_window(jnp.tile(v, 40), -jnp.inf, lax.max, (239,), (1,), "VALID")
jax.grad(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, (3, 2), (1, 2), "SAME").sum())(x)
x[i], x[i, i[::-1]], jnp.take(x, i, 1), jnp.take_along_axis(x, abs(n), 1), jax.vmap(lambda r, k: r[k])(x, i), jax.nn.one_hot(i, 4)
x.at[i].add(y), x.at[i].mul(y), x.at[i].min(y), x.at[i].subtract(y), x.at[1:3, 2].set(9), jnp.bincount(abs(n).ravel(), length=4), jax.ops.segment_max(v, i, 4)
jax.vmap(lambda r, k, u: r.at[k].set(u))(x, i, v), jax.grad(lambda x: (x[i] * y).sum())(x), jnp.nonzero(n > 0, size=9), jnp.unique(n, size=5)
lax.dynamic_slice(x, (i[0], i[1]), (2, 3)), lax.dynamic_update_slice(x, y[:2, :3], (i[2], i[3])), jnp.roll(v, i[0]), jnp.tril(x), jnp.diag(v)
lax.pad(x, v[0], ((-1, 2, 1), (1, -3, 2))), lax.pad(x, v[0], ((-3, -4, 2), (0, 0, 0))), lax.pad(x[:0], v[1], ((1, 1, 3), (0, 0, 0))), jnp.pad(v, 2, "reflect"), x[::-2, 1::3].T
jnp.einsum("bij,bkj->kbi", x.reshape(2, 3, 6), y.reshape(2, 3, 6)), n @ m, (n > 0) @ (m > 0), jnp.outer(v, v), lax.dot(n.astype("int8") * 20, m.astype("int8") * 20, preferred_element_type="int32")
lax.conv_general_dilated(x.reshape(1, 3, 3, 4), y.reshape(3, 1, 2, 6), (1, 2), ((1, 2), (0, 1)), (2, 1), (1, 2), ("NHWC", "HWIO", "NHWC"), 2), jnp.convolve(v, v[:3])
lax.conv_general_dilated(x.reshape(4, 3, 3), y.reshape(6, 3, 2), (1,), "SAME", batch_group_count=2)
jax.grad(lambda w: (lax.conv(x.reshape(1, 1, 6, 6), w, (2, 2), "SAME") ** 2).sum())(y.reshape(4, 1, 3, 3))
jnp.fft.fft2(x), jnp.fft.ifft(x + 1j * y), jnp.fft.rfft(x), jnp.fft.irfft(jnp.fft.rfft(x)), abs(x + 1j * y), jnp.sqrt(x + 1j * y), jnp.conj(x + 1j * y) / (y + 1j)
jnp.log1p((x + 1j * y) * 1e-20) * 1e20, lax.pow(-abs(v[0]) / 0, 0.5 + 0 * v[0]), jnp.exp2(x), jnp.log2(abs(x))
lax.scan(lambda c, r: (c * r + 1, c.sum()), v, x), lax.fori_loop(0, i[0] + 3, lambda k, c: c + k, v), lax.while_loop(lambda c: c < 100, lambda c: c * 2, abs(v[0]) + 1)
lax.cond(v[0] > 0, jnp.sin, jnp.cos, x), [lax.switch(k, [jnp.sin, jnp.cos, jnp.tanh], v) for k in i[:3]], lax.optimization_barrier((x, n))
jax.random.normal(jax.random.key(n[0, 0]), (5,)), jax.random.randint(jax.random.key(1), (7,), 0, 9), jax.random.permutation(jax.random.key(2), v)
lax.reduce(n, np.int32(1), lambda a, b: jnp.where(a > b, a, b), (0,)), jnp.interp(v, jnp.arange(6.0), y[0]), jnp.linspace(0, v[0], 5)
jax.nn.dot_product_attention(*(a.reshape(1, 3, 2, 6) for a in (x, y, x * y)), is_causal=True), jax.image.resize(x, (4, 9), "linear")
""".strip().splitlines()


def lowered_and_run(expression, args):
    """In the worker, so that this process never holds JAX."""
    import jax

    jax.config.update("jax_enable_x64", True)
    names = {"jax": jax, "jnp": jax.numpy, "lax": jax.lax, "np": np}
    function = jax.jit(eval(f"lambda x, y, v, n, m, i: ({expression})", names), keep_unused=True)
    return function.lower(*args).as_text(), list(map(np.array, jax.tree.leaves(function(*args))))


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=lambda text: text[:40])
def test_the_interpreter_agrees_with_jax(expression):
    random = np.random.default_rng(0)
    x, y = random.uniform(-3, 3, (2, 6, 6)).astype(np.float32)
    n, m = random.integers(-5, 6, (2, 6, 6), np.int32)
    args = (x, y, x[:, 0] + y[0], n, m, np.array([2, -1, 9, 2, 0, -8], np.int32))
    text, expected = Job(lowered_and_run, build="jaxlib")(expression, args)
    run = wb.load(text).run(*args)
    assert not run.faults
    for index, (ours, theirs) in enumerate(zip(run.results, expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), index
        if theirs.dtype.kind in "iub":
            np.testing.assert_array_equal(ours, theirs, err_msg=f"result {index}")
        else:
            ours, theirs = ours.astype(complex), theirs.astype(complex)
            np.testing.assert_allclose(ours, theirs, 3e-5, 3e-5, err_msg=f"result {index}")
