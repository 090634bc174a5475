// CPU tensors over the bytes of npu tensors, for the length of one operator call.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

namespace jumar::npu {

class Twins {
 public:
  // The CPU twin of an npu tensor. Tensors that share a storage get twins that share one, so torch's checks for
  // overlap still work.
  at::Tensor to_host(const at::Tensor& tensor, bool written);

  // Gives the written tensors the shapes and storage that the kernel gave their twins.
  void write_back();

  // The npu tensor for a result of the kernel. Nothing is copied.
  at::Tensor to_device(at::Tensor result, c10::Device device);

 private:
  struct TensorPair {
    at::Tensor device;
    at::Tensor host;
    bool written;
  };
  struct StoragePair {
    c10::Storage device;
    c10::Storage host;
  };

  const c10::Storage& host_storage(const c10::Storage& storage);

  c10::SmallVector<TensorPair, 6> tensors_;
  c10::SmallVector<StoragePair, 6> storages_;
};

}  // namespace jumar::npu
