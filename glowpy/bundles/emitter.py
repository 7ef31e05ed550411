"""A script that links modules of LLVM IR, and writes their object file to standard output.

It has a process of its own because LLVM reports frames' sizes only on standard error, and ends the
process when it cannot compile something.
"""

import pickle
import sys

import llvmlite.binding as llvm


def main() -> None:
    (triple, cpu, features, relocation, abi), sources, exports = pickle.load(sys.stdin.buffer)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    machine = target.create_target_machine(cpu, features, 3, relocation, "small", abiname=abi)
    whole, *others = modules = list(map(llvm.parse_assembly, sources))
    for module in modules:
        module.triple, module.data_layout = triple, str(machine.target_data)
    for module in others:
        whole.link_in(module)
    for value in (*whole.functions, *whole.global_variables):
        if not value.is_declaration and value.name not in exports:
            value.linkage = llvm.Linkage.internal
    whole.verify()
    sys.stdout.buffer.write(machine.emit_object(whole))


if __name__ == "__main__":
    main()
