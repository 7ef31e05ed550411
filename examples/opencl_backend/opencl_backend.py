"""A back end for any OpenCL device: matrix products, convolutions and elementwise instructions.

It shows how a device is attached. Its kernels compute one element each, and claim no speed.

    glowpy run model.onnx --import opencl_backend.py --backend opencl_backend:OpenCL,cpu
"""

import math
from functools import cache, partial

import numpy as np
import pyopencl as cl
import pyopencl.array

from glowpy import ir
from glowpy.ir import generated as ops
from glowpy.runtime import Device

GROUP_SIZE = 64

# The inputs are `a` and `b`. glowpy decomposes ReLU, GELU, sigmoid and others into these.
FORMULAS = {
    ops.Copy: "a",
    ops.ElementAdd: "a + b",
    ops.ElementSub: "a - b",
    ops.ElementMul: "a * b",
    ops.ElementDiv: "a / b",
    ops.ElementMax: "isnan(a) || a > b ? a : b",
    ops.ElementMin: "isnan(a) || a < b ? a : b",
    ops.ElementExp: "exp(a)",
    ops.ElementErf: "erf(a)",
    ops.ElementSqrt: "sqrt(a)",
    ops.Tanh: "fabs(a) > 10 ? sign(a) : tanh(a)",  # A driver's own may stop just short of 1.
}

PRODUCT = """
    long column = i % columns, row = i / columns, batch = row / rows;
    float sum = 0;
    for (long k = 0; k < depth; k++)
        sum += lhs[row * depth + k] * rhs[(batch * depth + k) * columns + column];
    dest[i] = sum;
"""

CONVOLUTION = """
    long m = i % filters, x = i / filters % out_width;
    long y = i / filters / out_width % out_height, image = i / filters / out_width / out_height;
    long depth = channels / groups, first = m / (filters / groups) * depth;
    float sum = 0;
    for (long ky = 0; ky < kernel_height; ky++)
        for (long kx = 0; kx < kernel_width; kx++) {
            long row = y * stride_y + ky * dilation_y - top;
            long column = x * stride_x + kx * dilation_x - left;
            if (row < 0 || row >= height || column < 0 || column >= width) continue;
            long pixel = ((image * height + row) * width + column) * channels + first;
            long tap = ((m * kernel_height + ky) * kernel_width + kx) * depth;
            for (long c = 0; c < depth; c++) sum += src[pixel + c] * filter[tap + c];
        }
    dest[i] = sum + bias[m];
"""


class OpenCL(Device):
    def __init__(self, device: cl.Device | None = None) -> None:
        """Without a device, it takes the one that `PYOPENCL_CTX` names, or else the first."""
        context = cl.Context([device]) if device else cl.create_some_context(interactive=False)
        self.queue = cl.CommandQueue(context)
        self._built = cache(lambda source: cl.Kernel(cl.Program(context, source).build(), "run"))

    def supports(self, op: ir.Instruction) -> bool:
        if any(value.type.kind is not ir.ElemKind.FLOAT32 for value in op.operands):
            return False
        if isinstance(op, ops.Convolution):
            is_plain = op.fused_activation == ops.FusedActivation.NONE
            return is_plain and op.layout == ops.ConvolutionLayout.NHWC
        return isinstance(op, (*FORMULAS, ops.BatchMatMul, ops.Splat, ops.Broadcast, ops.Transpose))

    def allocate(self, shape, dtype):
        return cl.array.empty(self.queue, shape, dtype)

    def upload(self, tensor, array):
        tensor.set(array)

    def download(self, array, tensor):
        tensor.get(ary=array)

    def kernel(self, op: ir.Instruction):
        match op:
            case ops.BatchMatMul():
                return self._product
            case ops.Convolution():
                return partial(self._convolution, op)
            case ops.Splat():
                return partial(self._run, "dest[i] = value;", value=np.float32(op.value))
            case ops.Broadcast():
                return partial(self._rearrangement, range(op.src.type.rank))
            case ops.Transpose():
                return partial(self._rearrangement, op.shuffle)
        return partial(self._elementwise, FORMULAS[type(op)])

    def _elementwise(self, formula, dest, *inputs):
        names = "ab"[: len(inputs)]
        loads = "".join(f"float {name} = all_{name}[i]; " for name in names)
        arguments = {f"all_{name}": tensor for name, tensor in zip(names, inputs, strict=True)}
        self._run(f"{loads}dest[i] = {formula};", dest, **arguments)

    def _product(self, dest, lhs, rhs):
        _, rows, depth = lhs.shape
        self._run(PRODUCT, dest, lhs=lhs, rhs=rhs, rows=rows, depth=depth, columns=rhs.shape[2])

    def _convolution(self, op, dest, src, filter, bias):
        names = "height width channels out_height out_width filters kernel_height kernel_width "
        names += "stride_y stride_x dilation_y dilation_x top left groups"
        window = (*op.kernels, *op.strides, *op.dilation, *op.pads[:2], op.group)
        sizes = dict(zip(names.split(), (*src.shape[1:], *dest.shape[1:], *window), strict=True))
        self._run(CONVOLUTION, dest, src=src, filter=filter, bias=bias, **sizes)

    def _rearrangement(self, sources, dest, src):
        """The result's axes are these of `src`. One of length 1 is repeated."""
        body, sizes = "long rest = i, j = 0; ", {}
        for axis, source in reversed(list(enumerate(sources))):
            body += f"j += rest % length{axis} * stride{axis}; rest /= length{axis}; "
            sizes[f"length{axis}"] = dest.shape[axis]
            sizes[f"stride{axis}"] = (src.shape[source] > 1) * math.prod(src.shape[source + 1 :])
        self._run(f"{body}dest[i] = src[j];", dest, src=src, **sizes)

    def _run(self, body, dest, **named):
        """Queue `body` for each position `i` of `dest`. Sizes are arguments, so kernels are few."""
        declared, arguments = [], []
        for name, given in {"dest": dest, "size": dest.size, **named}.items():
            if isinstance(given, cl.array.Array):
                declared.append(f"global float *{name}")
                arguments.append(given.data)
            else:
                is_float = isinstance(given, np.float32)
                declared.append(f"{'float' if is_float else 'long'} {name}")
                arguments.append(given if is_float else np.int64(given))
        kernel = self._built(
            f"kernel void run({', '.join(declared)}) "
            f"{{ long i = get_global_id(0); if (i < size) {{ {body} }} }}"
        )
        groups = math.ceil(dest.size / GROUP_SIZE)
        kernel(self.queue, (groups * GROUP_SIZE,), (GROUP_SIZE,), *arguments)
