"""What ONNX Runtime's native module has: the interface, the exceptions and some more."""

# ruff: noqa: F401, F403

from glowpy import ort as _ort
from glowpy.ort import *
from glowpy.ort.devices import OrtHardwareDevice, get_ep_devices
from glowpy.ort.enums import ArenaExtendStrategy
from glowpy.ort.errors import *
from glowpy.ort.options import SessionOptions
from glowpy.ort.refusals import refusal as _refusal
from glowpy.ort.values import OrtValueVector

kNextPowerOfTwo, kSameAsRequested = ArenaExtendStrategy
get_default_session_options = SessionOptions

_REFUSED = (
    "OrtCompiledModelCompatibility OrtDeviceEpIncompatibilityReason SessionObjectInitializer "
    "SparseBlockSparseView SparseCooView SparseCsrView get_all_operator_schema "
    "get_all_opkernel_def get_compatibility_info_from_model "
    "get_compatibility_info_from_model_bytes get_hardware_device_ep_incompatibility_details "
    "get_model_compatibility_for_ep_devices get_registered_ep_kernel_defs get_session_initializer "
    "opkernel pack_fp4_weights_for_cuda_moe_gemm quantize_matmul_2bits quantize_matmul_4bits "
    "quantize_matmul_8bits quantize_matmul_bnb4 quantize_qdq_matmul_2bits "
    "quantize_qdq_matmul_4bits schemadef"
)
globals().update({name: _refusal(name) for name in (*_REFUSED.split(), *_ort._REFUSED)})


def get_hardware_devices() -> list[OrtHardwareDevice]:
    return [provider.device for provider in get_ep_devices()]
