"""torch.npu: devices, streams, generators, memory and files."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from jumar import chips


def test_the_device_describes_the_chip():
    chip, properties = chips.current(), torch.npu.get_device_properties("npu:1")
    assert torch.npu.is_available() and torch.npu.device_count() == 8
    assert torch.npu.get_device_name() == properties.name == chip.name
    assert (properties.cube_core_num, properties.vector_core_num) == (chip.cube_cores, chip.vector_cores)


@pytest.mark.parametrize("name", chips.CHIPS)
def test_every_chip_has_the_number_of_its_family(name, monkeypatch):
    monkeypatch.setenv("JUMAR_SOC", name)
    family = [260] if chips.CHIPS[name].is_950 else range(220, 226) if "910B" in name else range(250, 256)
    assert torch.npu.get_soc_version() in family


def test_the_current_device_is_per_thread_and_restored():
    with torch.npu.device(3), ThreadPoolExecutor(1) as pool:
        x = torch.ones(2, device="npu")
        assert (x.device.index, torch.ones(2).npu().device.index, torch.ones(2).npu(5).device.index) == (3, 3, 5)
        assert pool.submit(torch.npu.current_device).result() == 0
        with torch.npu.device(-1):
            assert torch.npu.current_device() == 3
    assert torch.npu.current_device() == 0
    assert [y.device.index for y in (x + 1, x.nonzero(), x.clone().resize_(99), x.clone().set_())] == [3] * 4


@pytest.mark.parametrize("use", [torch.npu.set_device, lambda name: torch.ones(1, device=name), torch.Generator])
def test_a_device_past_the_last_is_refused(use):
    with pytest.raises(RuntimeError, match=r"npu:8 does not exist.*--devices"):
        use("npu:8")


def test_streams_nest_and_select_their_device():
    first, second = torch.npu.Stream(), torch.npu.Stream(device=2)
    with torch.npu.stream(first):
        with torch.npu.stream(second):
            assert (torch.npu.current_stream(), torch.npu.current_device()) == (second, 2)
            torch.ones(2, device="npu").record_stream(first)
        first.wait_stream(second)
        assert torch.npu.current_stream().npu_stream == first.npu_stream != second.npu_stream
    assert torch.npu.current_stream(0) == torch.npu.default_stream(0)
    assert torch.npu.current_stream(2) == torch.npu.default_stream(2)


def test_events_are_ordered():
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    with pytest.raises(RuntimeError, match="recorded"):
        start.elapsed_time(end)
    torch.npu.Stream().wait_event(torch.npu.current_stream().record_event(end))
    end.synchronize()
    assert end.query() and start.elapsed_time(end) > 0


def test_each_device_has_its_own_random_numbers():
    torch.manual_seed(7)
    cpu_state = torch.get_rng_state()
    first, second = torch.rand(5, device="npu:0"), torch.rand(5, device="npu:0")
    torch.nn.functional.dropout(first)
    assert not torch.equal(first, second)
    assert torch.rand(5, device="npu:1").tolist() == first.tolist()
    assert torch.equal(torch.get_rng_state(), cpu_state)
    assert torch.npu.initial_seed() == torch.npu.default_generators[1].initial_seed() == 7


def test_generators_save_and_restore():
    generator = torch.Generator("npu").manual_seed(1)
    twin, state = pickle.loads(pickle.dumps(generator)), torch.npu.get_rng_state()
    assert torch.equal(*(torch.randperm(9, device="npu", generator=each) for each in (generator, twin)))
    drawn = torch.randn(5, device="npu")
    torch.npu.set_rng_state(state)
    assert torch.equal(torch.randn(5, device="npu"), drawn)
    with pytest.raises(RuntimeError, match="'npu' device type for generator"):
        torch.rand(1, device="npu", generator=torch.Generator())


def test_a_generators_state_is_a_seed_and_an_offset():
    generator = torch.Generator("npu").manual_seed(2**40 + 5)
    draws = [torch.rand(4, device="npu", generator=generator) for _ in range(500)]
    assert torch.cat(draws).unique().numel() > 1990 and abs(torch.stack(draws)[:, 0].mean() - 0.5) < 0.05
    state = generator.get_state()
    assert state.view(torch.int64).tolist() == [2**40 + 5, generator.get_offset()] == [2**40 + 5, 2000]
    state.view(torch.int64)[1] = 8
    generator.set_state(state)
    assert torch.equal(torch.rand(4, device="npu", generator=generator), draws[2])
    with pytest.raises(RuntimeError, match="16 bytes"):
        generator.set_state(torch.get_rng_state())


def test_torch_accelerator_may_be_pointed_at_torch_npu(monkeypatch):
    for name in ("empty_cache", "memory_stats", "memory_allocated", "reset_peak_memory_stats", "current_stream"):
        monkeypatch.setattr(torch.accelerator, name, getattr(torch.npu, name))
    torch.accelerator.empty_cache()
    torch.accelerator.reset_peak_memory_stats()
    assert torch.accelerator.memory_allocated() == torch.npu.max_memory_allocated()
    assert torch.accelerator.current_stream() == torch.npu.default_stream()


def test_checkpointing_replays_dropout():
    x = torch.ones(1000, device="npu", requires_grad=True)
    y = checkpoint(torch.nn.functional.dropout, x, 0.75, use_reentrant=False)
    y.sum().backward()
    assert torch.equal(x.grad, y) and set(y.tolist()) == {0, 4} and 150 < y.count_nonzero() < 350


def test_memory_is_counted_per_device():
    torch.npu.reset_peak_memory_stats(6)
    before, elsewhere = torch.npu.memory_allocated(6), torch.npu.memory_allocated(7)
    x = torch.ones(1000, device="npu:6").neg()
    assert x.data_ptr() % 512 == 0
    assert torch.npu.memory_allocated(6) - before == 4000
    assert torch.npu.max_memory_allocated(6) - before == 8000
    assert torch.npu.memory_allocated(7) == elsewhere
    del x
    assert torch.npu.memory_allocated(6) == torch.npu.memory_reserved(6) == before


def test_empty_cache_returns_freed_memory():
    torch.empty(200 << 20, dtype=torch.uint8, device="npu")
    free = torch.npu.mem_get_info()[0]
    torch.npu.empty_cache()
    assert torch.npu.mem_get_info()[0] >= free + (200 << 20)


def test_running_out_of_memory_raises():
    with pytest.raises(torch.OutOfMemoryError, match="NPU out of memory"):
        torch.empty(1 << 48, device="npu")


def test_storage_resizes_and_keeps_its_bytes():
    x = torch.arange(4, device="npu:1")
    x.untyped_storage().resize_(1 << 20)
    assert x.tolist() == [0, 1, 2, 3] and x.untyped_storage().device == x.device


def test_pinned_memory():
    x = torch.arange(6.0)
    pinned = x.pin_memory()
    assert pinned[3:].is_pinned() and not x.is_pinned()
    assert torch.equal(pinned.to("npu", non_blocking=True).to("cpu", non_blocking=True), x)


@pytest.mark.parametrize(("location", "device"), [(None, "npu:2"), ("cpu", "cpu"), ("npu:1", "npu:1")])
def test_saving_keeps_values_devices_and_sharing(location, device):
    x, file = torch.arange(6.0, device="npu:2").view(2, 3), io.BytesIO()
    torch.save([x, x[1]], file)
    whole, row = torch.load(io.BytesIO(file.getvalue()), map_location=location)
    row += 10
    assert whole.tolist() == [[0, 1, 2], [13, 14, 15]] and whole.device == torch.device(device)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_independent(duplicate):
    x = torch.arange(3, device="npu:1")
    y = duplicate(x).add_(1)
    assert (x.tolist(), y.tolist(), y.device) == ([0, 1, 2], [1, 2, 3], x.device)


def test_moving_a_model_keeps_its_parameters_tied_and_in_their_optimizer():
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 2))
    weight = model[1].weight = model[0].weight
    for device in ("npu:1", "npu:0", "cpu"):
        model.to(device)
        model(torch.ones(2, device=device)).sum().backward()
        assert model[0].weight is model[1].weight is weight
        assert weight.device == weight.grad.device == torch.device(device)


def test_threads_train_side_by_side():
    def gradient(index):
        x = torch.full((300,), float(index), device=f"npu:{index}", requires_grad=True)
        for _ in range(50):
            x.square().sum().backward()
        return x.grad.unique().item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(gradient, range(4))) == [0, 100, 200, 300]


def test_the_system_may_take_back_a_huge_freed_block():
    def reclaimable_mib():
        with open("/proc/self/smaps_rollup") as lines:
            return next(int(line.split()[1]) for line in lines if line.startswith("LazyFree")) >> 10

    torch.npu.empty_cache()
    before = reclaimable_mib()
    torch.ones(256 << 20, dtype=torch.uint8, device="npu")
    assert reclaimable_mib() - before > 200
    assert torch.full((256 << 20,), 7, dtype=torch.uint8, device="npu").min() == 7
