// tosajit: a bit-exact JIT compiler and runtime for TOSA graphs.
//
// A delegate's init is tosajit_model_create and tosajit_session_create, its execute is tosajit_session_run, and its
// destroy is tosajit_session_destroy and tosajit_model_destroy.
//
// Builds. The runtime-only library runs compiled models (tosajit_compiled), and lacks the functions that compile. Its
// pkg-config file and its CMake package define TOSAJIT_RUNTIME_ONLY.
//
// Handles. A function with an `out` argument makes a handle, or sets it to NULL and fails. Each is destroyed once, in any
// order, while no other call uses it. Destroying NULL does nothing.
//
// Lifetimes. The library keeps no pointer that it is given, with two exceptions: a callback and its context must outlive
// every model and session made with them, and an arena must outlive the runs that use it.
//
// Threads. Any number of threads may pass one handle as `const` at once. A handle that is passed without `const` must
// be used by no other call meanwhile. Callbacks are called from whichever threads run sessions, possibly at once, and
// must return: they may not throw or longjmp.
//
// Errors. A NULL that is not allowed gives TOSAJIT_ERROR_ARGUMENT, or 0 or NULL from a function that has no status. A
// panic inside the library becomes TOSAJIT_ERROR_INTERNAL. Memory for a tensor that cannot be had gives
// TOSAJIT_ERROR_RESOURCES; if malloc refuses even a small block, the process aborts.
//
// Floats. No call depends on the thread's floating-point mode or changes it, and callbacks are called in that mode.

#ifndef TOSAJIT_H
#define TOSAJIT_H

// cbindgen makes this file from capi/functions/src. Do not edit it.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Stands for a dimension or a rank that depends on the inputs.
#define TOSAJIT_DYNAMIC SIZE_MAX

// What the address of a host's arena must be a multiple of.
#define TOSAJIT_ARENA_ALIGNMENT 64

// How a call ended. After any status but TOSAJIT_OK, tosajit_last_error says why. Later releases may add more.
typedef enum tosajit_status {
  TOSAJIT_OK = 0,
  // A pointer that must not be NULL is, or a string is not UTF-8.
  TOSAJIT_ERROR_ARGUMENT = 1,
  // The model's file cannot be read or written.
  TOSAJIT_ERROR_IO = 2,
  // The model is truncated or malformed, or breaks a rule of TOSA.
  TOSAJIT_ERROR_INVALID_MODEL = 3,
  // The model uses something that tosajit lacks, or is past one of its limits.
  TOSAJIT_ERROR_UNSUPPORTED = 4,
  // The CPU is unknown, or this machine cannot run its code.
  TOSAJIT_ERROR_CPU = 5,
  // The buffers or the arena of a run do not fit the model.
  TOSAJIT_ERROR_BUFFER = 6,
  // A gather or scatter met a bad index.
  TOSAJIT_ERROR_INDEX_OUT_OF_RANGE = 7,
  // A custom operator failed.
  TOSAJIT_ERROR_CUSTOM = 8,
  TOSAJIT_ERROR_CANCELLED = 9,
  TOSAJIT_ERROR_TIMEOUT = 10,
  // The system refused memory or a thread, or the model needs more than the memory limit.
  TOSAJIT_ERROR_RESOURCES = 11,
  // A bug in tosajit.
  TOSAJIT_ERROR_INTERNAL = 12,
} tosajit_status;

// The type of a tensor's elements. Integers are signless, as in TOSA. Later releases may add more.
typedef enum tosajit_type {
  TOSAJIT_TYPE_UNKNOWN = 0,
  // A byte that is 0 or 1.
  TOSAJIT_TYPE_BOOL = 1,
  // Sign-extended to a byte.
  TOSAJIT_TYPE_I4 = 2,
  TOSAJIT_TYPE_I8 = 3,
  TOSAJIT_TYPE_I16 = 4,
  TOSAJIT_TYPE_I32 = 5,
  // Sign-extended to 8 bytes.
  TOSAJIT_TYPE_I48 = 6,
  TOSAJIT_TYPE_I64 = 7,
  TOSAJIT_TYPE_F8E4M3 = 8,
  TOSAJIT_TYPE_F8E5M2 = 9,
  TOSAJIT_TYPE_F16 = 10,
  TOSAJIT_TYPE_BF16 = 11,
  TOSAJIT_TYPE_F32 = 12,
  TOSAJIT_TYPE_F64 = 13,
  // The scale of a block of 32 values. This type and the next four follow the draft of TOSA 1.1.
  TOSAJIT_TYPE_F8E8M0 = 14,
  // Zero-extended to a byte, as the next two are.
  TOSAJIT_TYPE_F6E2M3 = 15,
  TOSAJIT_TYPE_F6E3M2 = 16,
  TOSAJIT_TYPE_F4E2M1 = 17,
  // A signed byte that counts 64ths.
  TOSAJIT_TYPE_MXINT8 = 18,
} tosajit_type;

// One call of a custom operator. It, and all that it gives, lives until the implementation returns.
typedef struct tosajit_call tosajit_call;

// A .tjit file, which `tosajit compile` or a tosajit_compiler has made. IT IS NATIVE CODE, and can do whatever your program
// can: open only a file that you would run as a program. Its checksums find damage, and not forgery.
typedef struct tosajit_compiled tosajit_compiled;

#if !defined(TOSAJIT_RUNTIME_ONLY)
// Compiles models for any CPUs, on any machine, into one file. Weights that are laid out alike are stored once.
typedef struct tosajit_compiler tosajit_compiler;
#endif

// Machine code and packed weights. It never changes, so any number of threads may use it at once.
typedef struct tosajit_model tosajit_model;

// The symbol of an object file from `tosajit compile -o model.o`: `extern const tosajit_object model_tjit;`.
typedef struct tosajit_object tosajit_object;

// How to compile a model. A model takes a copy, so the options may be changed or destroyed afterwards.
typedef struct tosajit_options tosajit_options;

// The steps of one run, with their times.
typedef struct tosajit_profile tosajit_profile;

// A host's arena, a timeout and a cancellation, for any number of runs. Without an arena, runs may share it at once.
typedef struct tosajit_run_options tosajit_run_options;

// The scratch memory, the variables and the threads for one run of a model at a time. It may move between threads.
typedef struct tosajit_session tosajit_session;

// The type and shape of an input or output. Its elements are dense, row-major and little-endian.
typedef struct tosajit_tensor tosajit_tensor;

// The data of one input, which is read in place and needs no alignment or padding.
typedef struct tosajit_input {
  const void *data;
  size_t bytes;
  // The dimensions, which the run checks. They may be NULL, unless the input's rank or several of them are dynamic.
  const size_t *shape;
  size_t rank;
} tosajit_input;

// One piece of parallel work.
typedef void (*tosajit_task)(void *task_context, size_t index);

// Calls `task(task_context, index)` for each index below `count`, on any threads and in any order, and returns when all
// calls have. No task waits for another. This is the shape of pthreadpool_parallelize_1d.
typedef void (*tosajit_parallel_for)(void *context, tosajit_task task, void *task_context, size_t count);

// Computes a custom operator on the thread that runs the session. Any result but 0 ends the run with TOSAJIT_ERROR_CUSTOM.
typedef int (*tosajit_custom_operator)(void *context, struct tosajit_call *call);

// One or more operators that run as one kernel. The fusion and the wording may change with the CPU and the release, and
// later releases may add fields at the end.
typedef struct tosajit_step {
  // Such as "conv2d+rescale+clamp". It may hold control characters.
  const char *operators;
  // Such as "1x56x56x24 * 144x1x1x24 -> 1x56x56x144".
  const char *shapes;
  // The multiply-accumulates of one pass through the step.
  uint64_t macs;
  // The bytes that one pass reads and writes.
  uint64_t bytes;
  // The wall time of all passes. Steps that ran at once divide the time that they took together.
  uint64_t nanoseconds;
} tosajit_step;

// The memory for one output, which needs no alignment or padding.
typedef struct tosajit_output {
  void *data;
  size_t bytes;
} tosajit_output;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". The string lives for ever.
const char *tosajit_version(void);

// Reads a file that you trust into memory, and checks all of it. It may change or go afterwards. One that is truncated or
// damaged gives TOSAJIT_ERROR_INVALID_MODEL, and one in the format of a newer release TOSAJIT_ERROR_UNSUPPORTED.
enum tosajit_status tosajit_compiled_read_trusted(const char *path,
                                                  struct tosajit_compiled **out);

// Likewise, but maps the file, so that its weights are used where they lie and processes share them. Only 8 MiB of them are
// checked. The file must not change while a model or a session of it lives: that could give wrong results or SIGBUS.
enum tosajit_status tosajit_compiled_map_trusted(const char *path,
                                                 struct tosajit_compiled **out);

// Likewise for the content of a file, which may be freed afterwards.
enum tosajit_status tosajit_compiled_copy_trusted(const void *data, size_t bytes, struct tosajit_compiled **out);

// Likewise for an object file that is linked into the program. Its models need no executable memory.
enum tosajit_status tosajit_compiled_link_trusted(const struct tosajit_object *object, struct tosajit_compiled **out);

// Its models may outlive it. What they do not use, such as the weights for other CPUs, is then freed.
void tosajit_compiled_destroy(struct tosajit_compiled *compiled);

// The name of a function, or NULL past the last. It lives as long as `compiled`, and may hold control characters.
const char *tosajit_compiled_function_name(const struct tosajit_compiled *compiled, size_t index);

// The model of the default function, or of the one that `options` name, for the best of the file's CPUs that this machine
// can stand in for. `options` may be NULL, and may have no states: those were chosen when the file was compiled.
enum tosajit_status tosajit_model_create_from_compiled(const struct tosajit_compiled *compiled,
                                                       const struct tosajit_options *options,
                                                       struct tosajit_model **out);

#if !defined(TOSAJIT_RUNTIME_ONLY)
// For each of `cpu_count` CPUs, by their LLVM names, or else for that of `options`, which may be NULL.
enum tosajit_status tosajit_compiler_create(const struct tosajit_options *options,
                                            const char *const *cpus,
                                            size_t cpu_count,
                                            struct tosajit_compiler **out);
#endif

#if !defined(TOSAJIT_RUNTIME_ONLY)
void tosajit_compiler_destroy(struct tosajit_compiler *compiler);
#endif

#if !defined(TOSAJIT_RUNTIME_ONLY)
// Compiles what tosajit_model_create would take as the function `name`. The default function is "main", or else the only
// one. Of `options`, which may be NULL, the function and the states count here.
//
// A model with dynamic inputs will run with just the shapes of `inputs`, whose data is not looked at. They are one for each
// input of the model, and as many again for each further set of shapes.
enum tosajit_status tosajit_compiler_add(struct tosajit_compiler *compiler,
                                         const char *name,
                                         const void *data,
                                         size_t bytes,
                                         const struct tosajit_options *options,
                                         const struct tosajit_input *inputs,
                                         size_t input_count);
#endif

#if !defined(TOSAJIT_RUNTIME_ONLY)
// Writes the file, whose name should end in .tjit. An old one is replaced whole, and whoever has mapped it keeps it.
enum tosajit_status tosajit_compiler_save(const struct tosajit_compiler *compiler, const char *path);
#endif

#if !defined(TOSAJIT_RUNTIME_ONLY)
// Writes an object file that defines `symbol` as a tosajit_object. The `system` is "linux" or "android" for ELF, and
// "macos", "ios" or "ios-simulator" for Mach-O.
enum tosajit_status tosajit_compiler_save_object(const struct tosajit_compiler *compiler,
                                                 const char *path,
                                                 const char *symbol,
                                                 const char *system);
#endif

// The operator's implementation_attrs, which do not end in a NUL.
const void *tosajit_call_attributes(const struct tosajit_call *call);

size_t tosajit_call_attribute_bytes(const struct tosajit_call *call);

// The type and shape of an operand, or NULL past the last.
const struct tosajit_tensor *tosajit_call_input(const struct tosajit_call *call, size_t index);

// The type and shape of a result, or NULL past the last.
const struct tosajit_tensor *tosajit_call_output(const struct tosajit_call *call, size_t index);

// The data of an operand, at any alignment, or NULL past the last.
const void *tosajit_call_input_data(const struct tosajit_call *call, size_t index);

// The memory of a result, which starts as zeros and has any alignment, or NULL past the last.
void *tosajit_call_output_data(struct tosajit_call *call, size_t index);

#if !defined(TOSAJIT_RUNTIME_ONLY)
// Compiles a TensorFlow Lite file, a TOSA flatbuffer, an ExecuTorch program of one TOSA partition, MLIR text or MLIR
// bytecode. The bytes may be freed afterwards. `options` may be NULL.
enum tosajit_status tosajit_model_create(const void *data,
                                         size_t bytes,
                                         const struct tosajit_options *options,
                                         struct tosajit_model **out);
#endif

#if !defined(TOSAJIT_RUNTIME_ONLY)
// Likewise for a file, which may change or go afterwards. One that is written meanwhile gives TOSAJIT_ERROR_IO.
enum tosajit_status tosajit_model_create_from_file(const char *path,
                                                   const struct tosajit_options *options,
                                                   struct tosajit_model **out);
#endif

#if !defined(TOSAJIT_RUNTIME_ONLY)
// Likewise, but maps the file, which spares a copy. The file must not change during the call or, if the model has
// dynamic inputs, while it or a session of it lives: that could give wrong results or SIGBUS.
enum tosajit_status tosajit_model_create_from_mapped_file(const char *path,
                                                          const struct tosajit_options *options,
                                                          struct tosajit_model **out);
#endif

#if !defined(TOSAJIT_RUNTIME_ONLY)
// Whether tosajit_model_create takes this model, without generating code. If not, the status is that of the first
// reason, and tosajit_last_error has one line for each.
enum tosajit_status tosajit_check_support(const void *data, size_t bytes, const struct tosajit_options *options);
#endif

// Compiles a model with dynamic inputs for the `shape` and `rank` of each of `inputs`, whose data is not looked at. The
// new model gives the shapes of the outputs and the size of the arena. Sessions of `model` share its code.
enum tosajit_status tosajit_model_specialize(const struct tosajit_model *model,
                                             const struct tosajit_input *inputs,
                                             size_t input_count,
                                             struct tosajit_model **out);

// Sessions of the model, and models specialized from it, may outlive it.
void tosajit_model_destroy(struct tosajit_model *model);

size_t tosajit_model_input_count(const struct tosajit_model *model);

size_t tosajit_model_output_count(const struct tosajit_model *model);

size_t tosajit_model_state_count(const struct tosajit_model *model);

// The type and shape of an input, or NULL past the last. It lives as long as the model.
const struct tosajit_tensor *tosajit_model_input(const struct tosajit_model *model, size_t index);

// Likewise for an output.
const struct tosajit_tensor *tosajit_model_output(const struct tosajit_model *model, size_t index);

// Likewise for a state. They are in the order of the calls of tosajit_options_add_state.
const struct tosajit_tensor *tosajit_model_state(const struct tosajit_model *model, size_t index);

// The name of an input, or NULL past the last. It lives as long as the model, and may hold control characters.
const char *tosajit_model_input_name(const struct tosajit_model *model, size_t index);

// Likewise for an output.
const char *tosajit_model_output_name(const struct tosajit_model *model, size_t index);

// Likewise for a state, which has the name of its input.
const char *tosajit_model_state_name(const struct tosajit_model *model, size_t index);

// The scratch memory that a run needs; 0 while an input has dynamic dimensions.
size_t tosajit_model_arena_bytes(const struct tosajit_model *model);

// Makes the default options: this machine's CPU, one thread, and a memory limit of 8 GiB.
enum tosajit_status tosajit_options_create(struct tosajit_options **out);

void tosajit_options_destroy(struct tosajit_options *options);

// Takes the function of this name, in place of `main`, an ExecuTorch program's `forward`, or the only one.
enum tosajit_status tosajit_options_set_function(struct tosajit_options *options, const char *name);

// Makes a state of an output and an input: a tensor that a session holds and updates in place, as if each run's output
// were the next one's input. It starts as zeros. Both indices count the tensors in the file; the model then lacks the
// two, and has the state. A pair that is not of one static type gives TOSAJIT_ERROR_BUFFER when the model is created.
enum tosajit_status tosajit_options_add_state(struct tosajit_options *options, size_t output, size_t input);

// Uses only the instructions of the CPU with this LLVM name, such as "x86-64-v3" or "cortex-a53".
enum tosajit_status tosajit_options_set_cpu(struct tosajit_options *options, const char *name);

// Compiles, and runs each session, on at most this many threads, the caller's among them. 0 means one per big core.
enum tosajit_status tosajit_options_set_threads(struct tosajit_options *options, size_t threads);

// Refuses a model whose arena and variables, or whose constants, need more bytes than this.
enum tosajit_status tosajit_options_set_memory_limit(struct tosajit_options *options, size_t bytes);

// Runs on the host's pool, which can run `threads` tasks at once, and starts no threads.
enum tosajit_status tosajit_options_set_thread_pool(struct tosajit_options *options,
                                                    size_t threads,
                                                    tosajit_parallel_for parallel_for,
                                                    void *context);

// Has `implementation` compute each tosa.custom of this domain_name and operator_name.
enum tosajit_status tosajit_options_add_custom_operator(struct tosajit_options *options,
                                                        const char *domain,
                                                        const char *name,
                                                        tosajit_custom_operator implementation,
                                                        void *context);

// One of the model's steps, whether or not it ran, or NULL past the last. It lives as long as the profile.
const struct tosajit_step *tosajit_profile_step(const struct tosajit_profile *profile, size_t index);

void tosajit_profile_destroy(struct tosajit_profile *profile);

// Makes options with no arena and no timeout, which are not cancelled.
enum tosajit_status tosajit_run_options_create(struct tosajit_run_options **out);

void tosajit_run_options_destroy(struct tosajit_run_options *options);

// Has runs work in this memory, or in the session's own if it is NULL. It needs tosajit_model_arena_bytes bytes, at a
// multiple of TOSAJIT_ARENA_ALIGNMENT. Its content does not matter, and between runs it is the host's to use.
enum tosajit_status tosajit_run_options_set_arena(struct tosajit_run_options *options, void *arena, size_t bytes);

// Ends each run with TOSAJIT_ERROR_TIMEOUT, before its next kernel, once it has lasted this long. 0 means never.
enum tosajit_status tosajit_run_options_set_timeout(struct tosajit_run_options *options, uint64_t nanoseconds);

// While `cancelled` is true, runs end with TOSAJIT_ERROR_CANCELLED before their next kernel. Any thread may call this,
// even during a run.
enum tosajit_status tosajit_run_options_set_cancelled(const struct tosajit_run_options *options, bool cancelled);

enum tosajit_status tosajit_session_create(const struct tosajit_model *model, struct tosajit_session **out);

// Makes a session whose every run must be lent an arena, by tosajit_run_options_set_arena.
enum tosajit_status tosajit_session_create_without_arena(const struct tosajit_model *model,
                                                         struct tosajit_session **out);

void tosajit_session_destroy(struct tosajit_session *session);

// Gives the model's variables their initial values again, and its states zeros.
enum tosajit_status tosajit_session_reset(struct tosajit_session *session);

// Copies a state to `data`, whose `bytes` must be the state's.
enum tosajit_status tosajit_session_read_state(const struct tosajit_session *session,
                                               size_t index,
                                               void *data,
                                               size_t bytes);

// Copies `data` into a state.
enum tosajit_status tosajit_session_write_state(struct tosajit_session *session,
                                                size_t index,
                                                const void *data,
                                                size_t bytes);

// Exchanges all the states of two sessions, and copies nothing: a prefill thus hands its cache to a decode. Both must
// have states of the same types and shapes, in the same order.
enum tosajit_status tosajit_session_swap_states(struct tosajit_session *session, struct tosajit_session *other);

// Runs the model once, on one buffer for each of its inputs and outputs. `options` may be NULL.
//
// An output or the arena that overlaps another buffer is refused. A run that succeeds allocates nothing, unless it is
// the first with these shapes for dynamic inputs, or in a forked child. After a failure the outputs and the variables
// may be partly written, and the session can be used again.
enum tosajit_status tosajit_session_run(struct tosajit_session *session,
                                        const struct tosajit_input *inputs,
                                        size_t input_count,
                                        const struct tosajit_output *outputs,
                                        size_t output_count,
                                        const struct tosajit_run_options *options);

// Like tosajit_session_run, and times each step. Unlike a plain run, this allocates.
enum tosajit_status tosajit_session_profile(struct tosajit_session *session,
                                            const struct tosajit_input *inputs,
                                            size_t input_count,
                                            const struct tosajit_output *outputs,
                                            size_t output_count,
                                            const struct tosajit_run_options *options,
                                            struct tosajit_profile **out);

// The message of the last call that failed on this thread, or "". It lives until another fails there.
const char *tosajit_last_error(void);

enum tosajit_type tosajit_tensor_type(const struct tosajit_tensor *tensor);

// Whether the model writes the type as unsigned, such as ui8.
bool tosajit_tensor_is_unsigned(const struct tosajit_tensor *tensor);

// An integer q of a quantized tensor stands for scale * (q - zero_point). The scale of any other tensor is 0.
float tosajit_tensor_scale(const struct tosajit_tensor *tensor);

int64_t tosajit_tensor_zero_point(const struct tosajit_tensor *tensor);

// Rounds `count` floats to the integers of a quantized tensor, as TensorFlow Lite does. `data` has `bytes` for them.
enum tosajit_status tosajit_tensor_quantize(const struct tosajit_tensor *tensor,
                                            const float *floats,
                                            size_t count,
                                            void *data,
                                            size_t bytes);

// Gives the `count` floats that the `bytes` of a quantized tensor's `data` stand for.
enum tosajit_status tosajit_tensor_dequantize(const struct tosajit_tensor *tensor,
                                              const void *data,
                                              size_t bytes,
                                              float *floats,
                                              size_t count);

// The number of dimensions, or TOSAJIT_DYNAMIC if that is unknown.
size_t tosajit_tensor_rank(const struct tosajit_tensor *tensor);

// The dimensions, outermost first. Some may be TOSAJIT_DYNAMIC. There are none if the rank is unknown.
const size_t *tosajit_tensor_shape(const struct tosajit_tensor *tensor);

// The length of the tensor's buffer, or 0 while its shape is dynamic.
size_t tosajit_tensor_bytes(const struct tosajit_tensor *tensor);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TOSAJIT_H */
