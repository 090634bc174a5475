#include "twins.h"

#include <c10/core/CPUAllocator.h>

#include <utility>

#include "device.h"
#include "memory.h"

namespace jumar::npu {
namespace {

// A tensor with the geometry of `model` over `storage`.
at::Tensor same_geometry(const at::Tensor& model, c10::Storage storage, c10::DispatchKey backend) {
  at::Tensor result =
      at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKeySet(backend), model.dtype());
  c10::TensorImpl* impl = result.unsafeGetTensorImpl();
  impl->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  if (model.is_conj()) impl->_set_conj(true);
  if (model.is_neg()) impl->_set_neg(true);
  if (model.unsafeGetTensorImpl()->is_wrapped_number()) impl->set_wrapped_number(true);
  return result;
}

// A storage on another device over the same bytes, which it keeps alive.
c10::Storage borrow(const c10::Storage& owner, c10::Device device, c10::Allocator* allocator) {
  void* bytes = owner.mutable_data();
  const auto drop = [](void* impl) { c10::raw::intrusive_ptr::decref(static_cast<c10::StorageImpl*>(impl)); };
  c10::DataPtr data(bytes, c10::Storage(owner).unsafeReleaseStorageImpl(), drop, device);
  return {c10::Storage::use_byte_size_t(), owner.nbytes(), std::move(data), allocator, owner.resizable()};
}

// Turns a CPU tensor that nothing else refers to into an npu tensor.
void relabel(const at::Tensor& tensor, c10::Device device) {
  c10::Storage storage = tensor.storage();
  storage.mutable_data_ptr().unsafe_set_device(device);
  storage.unsafeGetStorageImpl()->set_allocator(device_allocator());
  tensor.unsafeGetTensorImpl()->set_storage_keep_dtype(std::move(storage));
  tensor.unsafeGetTensorImpl()->_change_backend_component_keys(device);
}

}  // namespace

const c10::Storage& Twins::host_storage(const c10::Storage& storage) {
  for (const StoragePair& pair : storages_) {
    if (pair.device.is_alias_of(storage)) return pair.host;
  }
  storages_.push_back({storage, borrow(storage, c10::kCPU, c10::GetCPUAllocator())});
  return storages_.back().host;
}

at::Tensor Twins::to_host(const at::Tensor& tensor, bool written) {
  for (TensorPair& pair : tensors_) {
    if (!pair.device.is_same(tensor)) continue;
    pair.written |= written;
    return pair.host;
  }
  tensors_.push_back({tensor, same_geometry(tensor, host_storage(tensor.storage()), c10::DispatchKey::CPU), written});
  return tensors_.back().host;
}

void Twins::write_back() {
  for (const auto& [device, host, written] : tensors_) {
    if (!written) continue;
    const c10::Storage& storage = device.storage();
    const c10::Storage& twin = host_storage(storage);
    if (!host.storage().is_alias_of(twin)) {  // The kernel swapped the storage, as set_ does.
      device.unsafeGetTensorImpl()->set_storage_keep_dtype(to_device(host, device.device()).storage());
    } else if (twin.data() != storage.data()) {  // The kernel grew it.
      c10::DataPtr grown = twin.set_data_ptr(c10::DataPtr(twin.mutable_data(), c10::kCPU));
      grown.unsafe_set_device(storage.device());
      storage.set_data_ptr_noswap(std::move(grown));
      storage.set_nbytes(twin.nbytes());
    }
    if (device.sizes() != host.sizes() || device.strides() != host.strides() ||
        device.storage_offset() != host.storage_offset()) {
      device.unsafeGetTensorImpl()->set_sizes_and_strides(host.sizes(), host.strides(), host.storage_offset());
    }
    if (device.is_conj() != host.is_conj()) device.unsafeGetTensorImpl()->_set_conj(host.is_conj());
  }
}

at::Tensor Twins::to_device(at::Tensor result, c10::Device device) {
  if (!result.defined() || !result.is_cpu()) return result;
  TORCH_CHECK_NOT_IMPLEMENTED(result.layout() == c10::kStrided && !result.is_quantized() && !result.is_nested(),
                              kDenseOnly);
  const c10::Storage& storage = result.storage();
  if (result.use_count() == 1 && storage.use_count() == 1 && (is_arena_block(storage.data_ptr()) || !storage.data())) {
    relabel(result, device);
    return result;
  }
  for (const TensorPair& pair : tensors_) {
    if (pair.host.is_same(result) && pair.device.storage().data() == storage.data()) return pair.device;
  }
  for (const StoragePair& pair : storages_) {
    if (pair.host.is_alias_of(storage)) return same_geometry(result, pair.device, kNpuKey);
  }
  storages_.push_back({borrow(storage, device, device_allocator()), storage});
  return same_geometry(result, storages_.back().device, kNpuKey);
}

}  // namespace jumar::npu
