"""The installed package: compile, run, its errors and its command."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import warpsmith

ROOT = Path(__file__).parents[2]
SAXPY = ROOT / "examples/saxpy.ll"
SHIFT = """
define ptx_kernel void @shift(ptr addrspace(1) %to, ptr addrspace(1) %from) {
  %value = load i32, ptr addrspace(1) %from
  store volatile i32 %value, ptr addrspace(1) %to
  %next = getelementptr i32, ptr addrspace(1) %from, i32 1
  %seen = load volatile i32, ptr addrspace(1) %next
  %more = add i32 %seen, 100
  store i32 %more, ptr addrspace(1) %from
  ret void
}"""


def test_kernels_and_remarks_come_as_data():
    ir = """define ptx_kernel void @k(i8 %i, ptr %out) "nvvm.reqntid"="32,2" {
      %array = alloca [100 x i32]
      %at = getelementptr i32, ptr %array, i8 %i
      store volatile i32 1, ptr %at
      ret void
    }"""
    nvidia, amd = (warpsmith.compile(ir, arch, remarks=True) for arch in ("sm_90", "gfx1100"))
    for output in (nvidia, amd):
        assert output.kernels[0].params == ((0, 1, 1), (8, 8, 8)) and output.kernels[0].frame_bytes == 400
        assert [(remark.topic, remark.function) for remark in output.remarks] == [("local-memory", "k")]
    assert nvidia.kernels[0].launch_bounds == (64, (32, 2, 1), None) and nvidia.kernels[0].registers is None
    assert amd.kernels[0].registers.wave_size == 32


@pytest.mark.parametrize("arch", ["sm_90", "gfx1100"])
def test_compiled_code_is_inspected(arch):
    output = warpsmith.compile(SHIFT, arch)
    (kernel,) = warpsmith.inspect(output.code)
    assert (kernel.name, kernel.params) == ("shift", output.kernels[0].params)
    with pytest.raises(warpsmith.UsageError, match="neither PTX nor a code object"):
        warpsmith.inspect(SHIFT)


def test_text_bytes_and_paths_give_the_same_code():
    output = warpsmith.compile(SAXPY, "sm_90")
    assert [(kernel.name, kernel.param_bytes) for kernel in output.kernels] == [("saxpy", 24)]
    assert ".target sm_90" in output.text
    for source in (SAXPY.read_text(), SAXPY.read_bytes(), [memoryview(SAXPY.read_bytes())]):
        assert warpsmith.compile(source, "sm_90").code == output.code


def test_options_reach_the_compiler():
    assert ".version 8.7" in warpsmith.compile(SAXPY, "sm_90", features="+ptx87").text
    assert "define ptx_kernel" in warpsmith.compile(SAXPY, "sm_90", emit="llvm-ir").text
    assert "instcombine" in warpsmith.compile(SAXPY, "sm_90", flags="-time-passes").log
    assert "instcombine" not in warpsmith.compile(SAXPY, "sm_90", opt_level=0, flags=["-time-passes"]).log
    caller = "declare i32 @f() define ptx_kernel void @k(ptr %p) { %x = call i32 @f() store i32 %x, ptr %p ret void }"
    assert "4242" in warpsmith.compile(caller, "sm_90", link="define i32 @f() { ret i32 4242 }").text


@pytest.mark.parametrize("compiled", [True, False])
def test_run_updates_arrays_in_place(compiled):
    x, y = np.arange(200, dtype=np.float32), np.ones((20, 10), np.float32)
    code = warpsmith.compile(SAXPY, "sm_90") if compiled else SAXPY
    outcome = warpsmith.run(code, "saxpy", 4, (64, 1), [np.int32(200), np.float32(2.5), x, y], arch="sm_90")
    np.testing.assert_array_equal(y.ravel(), 2.5 * x + 1)
    assert outcome.instructions > 0


@pytest.mark.parametrize("arch", ["sm_80", "gfx942", "gfx1100"])
def test_views_of_one_array_share_memory(arch):
    data = np.array([7, 0, 0], np.int32)
    warpsmith.run(warpsmith.compile(SHIFT, arch), "shift", 1, 1, [data[1:], data[:2]])
    assert data.tolist() == [107, 7, 0]


def test_errors_are_exceptions_that_name_the_cause():
    with pytest.raises(warpsmith.CompileError, match="vod") as refused:
        warpsmith.compile("define void @f() {\n  ret vod\n}", "sm_90")
    assert pickle.loads(pickle.dumps(refused.value)).position == (2, 7)
    for arch, keywords in [("sm_1", {}), ("sm_90", {"flags": "-no"}), ("sm_90", {"opt_level": 4})]:
        with pytest.raises(warpsmith.UsageError):
            warpsmith.compile(SAXPY, arch, **keywords)
    with pytest.raises(warpsmith.UsageError, match="pathlib"):
        warpsmith.compile(str(SAXPY), "sm_90")


def test_wrong_launches_are_refused():
    code, small = warpsmith.compile(SAXPY, "sm_90"), np.ones(8, np.float32)
    frozen = np.frombuffer(small.tobytes(), np.float32)
    for error, cause, args in [
        (warpsmith.RunError, "out-of-bounds", [np.int32(9), np.float32(1), small, small.copy()]),
        (warpsmith.RunError, "takes 4 bytes", [np.int64(8), np.float32(1), small, small]),
        (warpsmith.RunError, "read-only", [np.int32(8), np.float32(1), small, frozen]),
        (warpsmith.UsageError, "contiguous", [np.int32(4), np.float32(1), small[::2], small]),
        (TypeError, "np.int32", [8, np.float32(1), small, small]),
    ]:
        with pytest.raises(error, match=cause):
            warpsmith.run(code, "saxpy", 1, 64, args)
    assert (small == 1).all()


def test_warnings_are_warnings():
    full = (ROOT / "crates/warpsmith/tests/lines/tally.ll").read_text().replace("LineTablesOnly", "FullDebug")
    with pytest.warns(warpsmith.CompileWarning, match="variables"):
        warpsmith.compile(full, "sm_90")


def test_other_threads_run_during_a_compile():
    # With so long an interval, a thread gets the GIL only if its holder lets go.
    kernel, interval, seen = SAXPY.read_text(), sys.getswitchinterval(), []
    body = kernel[kernel.index("define") : kernel.index("declare")]
    ir = kernel + "".join(body.replace("@saxpy", f"@k{n}") for n in range(2000))
    worker = threading.Thread(target=lambda: seen.append(len(warpsmith.compile(ir, "sm_90").kernels)))
    sys.setswitchinterval(1000)
    try:
        worker.start()
        seen.append("main")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert seen == ["main", 2001]


COUNT = """
define ptx_kernel void @count(ptr %to, i32 %index, i64 %until) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %until
  br i1 %again, label %loop, label %end
end:
  %own = getelementptr i64, ptr %to, i32 %index
  store i64 %next, ptr %own
  ret void
}"""


def test_threads_keep_each_others_writes():
    counts = np.zeros(4, np.int64)

    def count(index):
        warpsmith.run(COUNT, "count", 1, 1, [counts, np.int32(index), np.int64(200_000)], arch="sm_80")

    threads = [threading.Thread(target=count, args=[index]) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert counts.tolist() == [200_000] * 4


def test_ctrl_c_stops_a_run():
    counts = np.zeros(1, np.int64)
    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        warpsmith.run(COUNT, "count", 1, 1, [counts, np.int32(0), np.int64(2**62)], arch="sm_80", max_steps=2**63)
    assert counts[0] == 0


def test_libdevice_is_found_in_its_wheel():
    ir = """declare float @__nv_expf(float)
        define ptx_kernel void @k(ptr %p) {
          %x = load float, ptr %p  %y = call float @__nv_expf(float %x)  store float %y, ptr %p  ret void }"""
    x = np.ones(1, np.float32)
    warpsmith.run(warpsmith.compile(ir, "sm_80"), "k", 1, 1, [x])
    np.testing.assert_allclose(x, np.e, rtol=1e-6)
    command = [Path(sys.executable).with_name("warpsmith"), "compile", "-", "--arch", "sm_80"]
    assert "ex2.approx" in subprocess.run(command, input=ir, text=True, capture_output=True, env={}).stdout


def test_the_commands_have_their_exit_codes():
    def call(name, *arguments):
        return subprocess.run([Path(sys.executable).with_name(name), *arguments], capture_output=True)

    assert call("warpsmith", "compile", SAXPY, "--arch", "sm_90").stdout == warpsmith.compile(SAXPY, "sm_90").code
    assert b".entry saxpy" in call("warpsmith-llc", SAXPY, "-o", "-").stdout
    assert [call("warpsmith", *words).returncode for words in (["compile", "no.ll"], ["nonsense"])] == [1, 2]


def test_a_terminal_shows_progress():
    reader, terminal = os.openpty()
    launch = ["--arch", "sm_90", "--launch", ROOT / "examples/saxpy/launch.toml"]
    command = [sys.executable, "-m", "warpsmith", "check", SAXPY, *launch]
    subprocess.run(command, stderr=terminal, env={"TERM": "xterm"}, check=True)
    os.close(terminal)
    assert b"1/" in os.read(reader, 1 << 16)
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def test_opencls_printf_on_amd():
    ir = r"""
        @format = private addrspace(4) constant [13 x i8] c"%s: %d %.1f\0A\00"
        @word = private addrspace(4) constant [5 x i8] c"four\00"
        declare i32 @printf(ptr addrspace(4), ...)
        define amdgpu_kernel void @k(i32 %n) {
          call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, ptr addrspace(4) @word, i32 %n, double 0.5)
          ret void
        }"""
    assert warpsmith.run(warpsmith.compile(ir, "gfx942"), "k", 2, 1, [np.int32(-7)]).printed == "four: -7 0.5\n" * 2


@pytest.mark.parametrize("arch", ["sm_80", "gfx1100"])
def test_ir_is_compiled_to_be_sanitized(arch):
    ir = """define ptx_kernel void @k(ptr %count) {
          %old = load i32, ptr %count  %new = add i32 %old, 1  store i32 %new, ptr %count  ret void
        }"""
    warpsmith.run(ir, "k", 1, 1, [np.zeros(1, np.int32)], arch=arch, sanitize=True)
    with pytest.raises(warpsmith.RunError, match=r"(?s)data race.*block \[1, 0, 0\].*block \[0, 0, 0\]"):
        warpsmith.run(ir, "k", 2, 1, [np.zeros(1, np.int32)], arch=arch, sanitize=True)
