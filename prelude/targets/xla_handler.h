// The handlers that JAX registers with XLA's foreign function interface. They are built at first use, after the text of
// xla_abi.h and of the installed jaxlib's xla/ffi/api/c_api.h. So ombre is built without XLA, and always speaks the
// version of the interface that is there.

using namespace ombre::xla;

extern "C" {
/// Set by whoever loads this.
RunFunction* ombre_xla_run;
}

namespace {

/// Most of XLA's functions take one struct, which starts with its own size.
#define SIZED(type, name) \
  type name = {};         \
  name.struct_size = type##_STRUCT_SIZE

XLA_FFI_Error* make_error(const XLA_FFI_Api& api, XLA_FFI_Error_Code code, const char* message) {
  SIZED(XLA_FFI_Error_Create_Args, error);
  error.message = message;
  error.errc = code;
  return api.XLA_FFI_Error_Create(&error);
}

/// XLA calls a handler once with no arrays, to ask for its version.
bool answer_query(const XLA_FFI_CallFrame& frame) {
  if (!frame.extension_start || frame.extension_start->type != XLA_FFI_Extension_Metadata) return false;
  XLA_FFI_Metadata& metadata = *reinterpret_cast<XLA_FFI_Metadata_Extension*>(frame.extension_start)->metadata;
  metadata.api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, nullptr, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
  metadata.traits = 0;
  return true;
}

Buffer to_buffer(const void* argument) {
  const auto& array = *static_cast<const XLA_FFI_Buffer*>(argument);
  Buffer buffer = {array.data, 1};
  for (int64_t axis = 0; axis < array.rank; ++axis) buffer.elements *= array.dims[axis];
  return buffer;
}

XLA_FFI_Error* run(const XLA_FFI_CallFrame& frame, int32_t ordinal, void* stream) {
  if (frame.attrs.size != 1 || frame.attrs.types[0] != XLA_FFI_AttrType_STRING) {
    return make_error(*frame.api, XLA_FFI_Error_Code_INVALID_ARGUMENT, "a call to ombre has one attribute, a string");
  }
  const auto& key = *static_cast<const XLA_FFI_ByteSpan*>(frame.attrs.attrs[0]);
  size_t count = frame.args.size + frame.rets.size;
  auto* buffers = static_cast<Buffer*>(__builtin_alloca(count * sizeof(Buffer)));
  for (int64_t at = 0; at < frame.rets.size; ++at) buffers[at] = to_buffer(frame.rets.rets[at]);
  for (int64_t at = 0; at < frame.args.size; ++at) buffers[frame.rets.size + at] = to_buffer(frame.args.args[at]);

  Outcome outcome = ombre_xla_run({key.ptr, key.len, buffers, count, ordinal, stream});
  if (!outcome.error) return nullptr;
  auto code = outcome.is_bad_index ? XLA_FFI_Error_Code_OUT_OF_RANGE : XLA_FFI_Error_Code_FAILED_PRECONDITION;
  return make_error(*frame.api, code, outcome.error);
}

}  // namespace

extern "C" XLA_FFI_Error* ombre_xla_cpu(XLA_FFI_CallFrame* frame) {
  return answer_query(*frame) ? nullptr : run(*frame, -1, nullptr);
}

extern "C" XLA_FFI_Error* ombre_xla_cuda(XLA_FFI_CallFrame* frame) {
  if (answer_query(*frame)) return nullptr;
  SIZED(XLA_FFI_DeviceOrdinal_Get_Args, device);
  SIZED(XLA_FFI_Stream_Get_Args, stream);
  device.ctx = stream.ctx = frame->ctx;
  if (XLA_FFI_Error* error = frame->api->XLA_FFI_DeviceOrdinal_Get(&device)) return error;
  if (XLA_FFI_Error* error = frame->api->XLA_FFI_Stream_Get(&stream)) return error;
  return run(*frame, device.device_ordinal, stream.stream);
}
