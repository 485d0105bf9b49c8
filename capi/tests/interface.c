// Tries every function of the header. .ci/bindings.sh builds it, and runs it from the project's root.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tosajit.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) CHECK((call) == TOSAJIT_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(tosajit_last_error(), words))

static void fail(int line, const char *condition) {
    fprintf(stderr, "line %d: %s (last error: %s)\n", line, condition, tosajit_last_error());
    exit(1);
}

static const char NEGATION[] =
    "func.func @main(%x: tensor<?x?xi32>) -> tensor<?x?xi32> {"
    "  %y = tosa.bitwise_not %x : (tensor<?x?xi32>) -> tensor<?x?xi32> return %y : tensor<?x?xi32> }"
    "func.func @bytes(%x: tensor<*xui8>) -> tensor<*xui8> { return %x : tensor<*xui8> }";

static const char CUSTOM[] =
    "func.func @main(%x: tensor<3xi8>) -> tensor<3xi8> {"
    "  %y = tosa.custom %x {domain_name = \"demo\", operator_name = \"add\", implementation_attrs = \"\\05\"}"
    "    : (tensor<3xi8>) -> tensor<3xi8> return %y : tensor<3xi8> }";

static const char SUM[] =
    "module { tosa.variable @sum = dense<100> : tensor<1xi32>"
    "  func.func @main(%x: tensor<1xi32>) -> tensor<1xi32> {"
    "    %old = tosa.variable_read @sum : tensor<1xi32>"
    "    %new = tosa.add %old, %x : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>"
    "    tosa.variable_write @sum, %new : tensor<1xi32> return %new : tensor<1xi32> } }";

static const char TOTAL[] =
    "func.func @main(%x: tensor<2xi32>, %total: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>, tensor<2xi1>) {"
    "  %sum = tosa.add %x, %total : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>"
    "  %same = tosa.equal %x, %total : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi1>"
    "  return %total, %sum, %same : tensor<2xi32>, tensor<2xi32>, tensor<2xi1> }";

// The text is freed, and the model destroyed, before the session runs.
static tosajit_session *session_of(const char *text, const tosajit_options *options) {
    tosajit_model *model;
    tosajit_session *session;
    char *copy = strdup(text);
    OK(tosajit_model_create(copy, strlen(copy), options, &model));
    free(memset(copy, 0, strlen(copy)));
    OK(tosajit_session_create(model, &session));
    tosajit_model_destroy(model);
    return session;
}

static tosajit_status run(tosajit_session *session, const void *in, size_t in_bytes, void *out, size_t out_bytes,
                          const tosajit_run_options *options) {
    tosajit_input input = {.data = in, .bytes = in_bytes};
    return tosajit_session_run(session, &input, 1, &(tosajit_output){out, out_bytes}, 1, options);
}

static void describes_a_model(void) {
    tosajit_model *model;
    OK(tosajit_model_create_from_file("examples/embedding/model.mlir", NULL, &model));
    CHECK(tosajit_model_input_count(model) == 1 && tosajit_model_output_count(model) == 1);
    CHECK(!strcmp(tosajit_model_input_name(model, 0), "tokens") && !strcmp(tosajit_model_output_name(model, 0), "vectors"));
    CHECK(!tosajit_model_input(model, 1) && !tosajit_model_output_name(model, 1));
    const tosajit_tensor *tokens = tosajit_model_input(model, 0);
    CHECK(tosajit_tensor_type(tokens) == TOSAJIT_TYPE_I32 && !tosajit_tensor_is_unsigned(tokens));
    CHECK(tosajit_tensor_rank(tokens) == 2 && tosajit_tensor_shape(tokens)[1] == 6 && tosajit_tensor_bytes(tokens) == 24);
    tosajit_model_destroy(model);

    tosajit_options *options;
    OK(tosajit_options_create(&options));
    OK(tosajit_options_set_function(options, "bytes"));
    OK(tosajit_model_create(NEGATION, strlen(NEGATION), options, &model));
    const tosajit_tensor *bytes = tosajit_model_output(model, 0);
    CHECK(tosajit_tensor_is_unsigned(bytes) && tosajit_tensor_rank(bytes) == TOSAJIT_DYNAMIC);
    tosajit_model_destroy(model);
    tosajit_options_destroy(options);
    CHECK(strchr(tosajit_version(), '.'));
}

static void converts_the_floats_of_a_quantized_tensor(void) {
    tosajit_model *model;
    OK(tosajit_model_create_from_file("examples/digits/model.tflite", NULL, &model));
    const tosajit_tensor *images = tosajit_model_input(model, 0), *digits = tosajit_model_output(model, 0);
    CHECK(tosajit_tensor_scale(images) == 0.0625f && tosajit_tensor_zero_point(images) == 0);
    CHECK(tosajit_tensor_scale(digits) == 0);
    float floats[3] = {0.51f, -1, 100};
    int8_t steps[3];
    OK(tosajit_tensor_quantize(images, floats, 3, steps, 3));
    CHECK(steps[0] == 8 && steps[1] == -16 && steps[2] == 127);
    OK(tosajit_tensor_dequantize(images, steps, 3, floats, 3));
    CHECK(floats[0] == 0.5f && floats[1] == -1 && floats[2] == 7.9375f);
    FAILS(tosajit_tensor_quantize(images, floats, 3, steps, 2), TOSAJIT_ERROR_BUFFER, "do not take 2 bytes");
    FAILS(tosajit_tensor_dequantize(digits, steps, 3, floats, 3), TOSAJIT_ERROR_BUFFER, "is not quantized");
    tosajit_model_destroy(model);
}

static void refuses_bad_models_and_arguments(void) {
    tosajit_model *model = (tosajit_model *)&model;
    FAILS(tosajit_model_create_from_file("none.tosa", NULL, &model), TOSAJIT_ERROR_IO, "none.tosa");
    CHECK(!model);
    FAILS(tosajit_model_create(NULL, 0, NULL, &model), TOSAJIT_ERROR_INVALID_MODEL, "empty");
    FAILS(tosajit_model_create(SUM, 70, NULL, &model), TOSAJIT_ERROR_INVALID_MODEL, "syntax error");
    FAILS(tosajit_model_create(NULL, 4, NULL, &model), TOSAJIT_ERROR_ARGUMENT, "'data' is NULL");
    FAILS(tosajit_model_create(SUM, SIZE_MAX, NULL, &model), TOSAJIT_ERROR_ARGUMENT, "impossible length");
    FAILS(tosajit_model_create(SUM, strlen(SUM), NULL, NULL), TOSAJIT_ERROR_ARGUMENT, "'out' is NULL");
    FAILS(tosajit_session_run(NULL, NULL, 0, NULL, 0, NULL), TOSAJIT_ERROR_ARGUMENT, "'session' is NULL");
    CHECK(tosajit_model_input_count(NULL) == 0 && tosajit_tensor_type(NULL) == TOSAJIT_TYPE_UNKNOWN);
    tosajit_session_destroy(NULL);

    tosajit_options *options;
    OK(tosajit_options_create(&options));
    FAILS(tosajit_options_set_cpu(options, "\xff"), TOSAJIT_ERROR_ARGUMENT, "UTF-8");
    OK(tosajit_check_support(SUM, strlen(SUM), options));
    OK(tosajit_options_set_memory_limit(options, 1));
    FAILS(tosajit_check_support(SUM, strlen(SUM), options), TOSAJIT_ERROR_RESOURCES, "the limit is 1");
    OK(tosajit_options_set_cpu(options, "pentium"));
    FAILS(tosajit_check_support(CUSTOM, strlen(CUSTOM), options), TOSAJIT_ERROR_CPU, "\ntosa.custom");
    tosajit_options_destroy(options);
}

static void refuses_bad_buffers(void) {
    tosajit_model *model;
    tosajit_session *session;
    FAILS(tosajit_model_create_from_mapped_file("none.tosa", NULL, &model), TOSAJIT_ERROR_IO, "none.tosa");
    OK(tosajit_model_create_from_mapped_file("examples/embedding/model.mlir", NULL, &model));
    OK(tosajit_session_create(model, &session));
    int32_t memory[18] = {0, 1, 2, 99}, *tokens = memory, *vectors = memory + 6;
    FAILS(run(session, tokens, 24, vectors, 48, NULL), TOSAJIT_ERROR_INDEX_OUT_OF_RANGE, "index 99 at position 3");
    FAILS(run(session, tokens, 20, vectors, 48, NULL), TOSAJIT_ERROR_BUFFER, "takes 24 bytes");
    FAILS(run(session, tokens, 24, vectors - 1, 48, NULL), TOSAJIT_ERROR_BUFFER, "output 0 overlaps");
    FAILS(run(session, tokens, 24, NULL, 48, NULL), TOSAJIT_ERROR_ARGUMENT, "is NULL");
    FAILS(tosajit_session_run(session, NULL, 0, NULL, 0, NULL), TOSAJIT_ERROR_BUFFER, "expected 1, got 0");
    tokens[3] = 3;
    OK(run(session, tokens, 24, vectors, 48, NULL));
    tosajit_session_destroy(session);
    tosajit_model_destroy(model);
}

static void keeps_and_resets_variables(void) {
    tosajit_session *session = session_of(SUM, NULL);
    int32_t seven = 7, sum;
    CHECK(run(session, &seven, 4, &sum, 4, NULL) == TOSAJIT_OK && sum == 107);
    CHECK(run(session, &seven, 4, &sum, 4, NULL) == TOSAJIT_OK && sum == 114);
    OK(tosajit_session_reset(session));
    CHECK(run(session, &seven, 4, &sum, 4, NULL) == TOSAJIT_OK && sum == 107);
    tosajit_session_destroy(session);
}

static void holds_and_hands_over_states(void) {
    tosajit_options *options;
    tosajit_model *model;
    OK(tosajit_options_create(&options));
    OK(tosajit_options_add_state(options, 1, 1));
    OK(tosajit_model_create(TOTAL, strlen(TOTAL), options, &model));
    CHECK(tosajit_model_state_count(model) == 1 && tosajit_model_input_count(model) == 1);
    CHECK(tosajit_tensor_bytes(tosajit_model_state(model, 0)) == 8 && tosajit_model_state_name(model, 0));
    CHECK(!tosajit_model_state(model, 1) && !tosajit_model_state_name(model, 1));
    tosajit_model_destroy(model);

    tosajit_session *first = session_of(TOTAL, options), *second = session_of(TOTAL, options), *none = session_of(SUM, NULL);
    int32_t x[2] = {1, 2}, start[2] = {10, 20}, seen[2];
    bool same[2];
    tosajit_output outputs[2] = {{seen, 8}, {same, 2}};
    OK(tosajit_session_write_state(first, 0, start, 8));
    OK(tosajit_session_run(first, &(tosajit_input){.data = x, .bytes = 8}, 1, outputs, 2, NULL));
    CHECK(seen[0] == 10 && seen[1] == 20);
    OK(tosajit_session_swap_states(first, second));
    OK(tosajit_session_swap_states(second, second));
    CHECK(tosajit_session_read_state(first, 0, seen, 8) == TOSAJIT_OK && seen[0] == 0 && seen[1] == 0);
    CHECK(tosajit_session_read_state(second, 0, seen, 8) == TOSAJIT_OK && seen[0] == 11 && seen[1] == 22);
    OK(tosajit_session_reset(second));
    CHECK(tosajit_session_read_state(second, 0, seen, 8) == TOSAJIT_OK && seen[0] == 0 && seen[1] == 0);

    FAILS(tosajit_session_read_state(first, 0, seen, 4), TOSAJIT_ERROR_BUFFER, "takes 8 bytes");
    FAILS(tosajit_session_write_state(first, 1, start, 8), TOSAJIT_ERROR_BUFFER, "no state 1");
    FAILS(tosajit_session_swap_states(first, none), TOSAJIT_ERROR_BUFFER, "cannot be swapped");
    FAILS(tosajit_session_swap_states(NULL, NULL), TOSAJIT_ERROR_ARGUMENT, "'session' is NULL");
    OK(tosajit_options_add_state(options, 2, 0));
    FAILS(tosajit_model_create(TOTAL, strlen(TOTAL), options, &model), TOSAJIT_ERROR_BUFFER, "their types differ");
    tosajit_session_destroy(first);
    tosajit_session_destroy(second);
    tosajit_session_destroy(none);
    tosajit_options_destroy(options);
}

static int add(void *refusal, tosajit_call *call) {
    CHECK(tosajit_call_attribute_bytes(call) == 1 && tosajit_tensor_type(tosajit_call_input(call, 0)) == TOSAJIT_TYPE_I8);
    CHECK(!tosajit_call_input_data(call, 1) && !tosajit_call_output_data(call, 1) && !tosajit_call_output(call, 1));
    const int8_t *in = tosajit_call_input_data(call, 0), *addend = tosajit_call_attributes(call);
    int8_t *out = tosajit_call_output_data(call, 0);
    for (size_t at = 0; at < tosajit_tensor_bytes(tosajit_call_output(call, 0)); at++) out[at] = in[at] + *addend;
    return *(int *)refusal;
}

static void calls_a_custom_operator(void) {
    tosajit_options *options;
    int refusal = 0;
    FAILS(tosajit_check_support(CUSTOM, strlen(CUSTOM), NULL), TOSAJIT_ERROR_UNSUPPORTED, "'add' of the domain 'demo'");
    OK(tosajit_options_create(&options));
    OK(tosajit_options_add_custom_operator(options, "demo", "add", add, &refusal));
    tosajit_session *session = session_of(CUSTOM, options);
    tosajit_options_destroy(options);
    int8_t sums[3];
    CHECK(run(session, "\1\2\3", 3, sums, 3, NULL) == TOSAJIT_OK && !memcmp(sums, "\6\7\10", 3));
    refusal = 42;
    FAILS(run(session, "\1\2\3", 3, sums, 3, NULL), TOSAJIT_ERROR_CUSTOM, "returned 42");
    tosajit_session_destroy(session);
}

static void backwards(void *tasks, tosajit_task task, void *task_context, size_t count) {
    *(size_t *)tasks += count;
    while (count--) task(task_context, count);
}

static void runs_dynamic_shapes_on_a_hosts_pool(void) {
    enum { SIDE = 1024, BYTES = SIDE * SIDE * 4 };
    tosajit_options *options;
    tosajit_model *model, *special;
    size_t tasks = 0;
    OK(tosajit_options_create(&options));
    OK(tosajit_options_set_threads(options, 1));
    OK(tosajit_options_set_thread_pool(options, 3, backwards, &tasks));
    OK(tosajit_model_create(NEGATION, strlen(NEGATION), options, &model));
    CHECK(tosajit_tensor_shape(tosajit_model_output(model, 0))[0] == TOSAJIT_DYNAMIC);

    int32_t *in = malloc(BYTES), *out = malloc(BYTES);
    for (int at = 0; at < SIDE * SIDE; at++) in[at] = at;
    tosajit_input input = {in, BYTES, (size_t[]){SIDE, SIDE}, 2};
    OK(tosajit_model_specialize(model, &input, 1, &special));
    tosajit_output output = {out, tosajit_tensor_bytes(tosajit_model_output(special, 0))};
    tosajit_session *session;
    OK(tosajit_session_create(model, &session));
    FAILS(run(session, in, BYTES, out, BYTES, NULL), TOSAJIT_ERROR_BUFFER, "its shape must be given");
    OK(tosajit_session_run(session, &input, 1, &output, 1, NULL));
    for (int at = 0; at < SIDE * SIDE; at++) CHECK(out[at] == ~at);
    CHECK(tasks >= 2);

    free(in), free(out);
    tosajit_session_destroy(session);
    tosajit_model_destroy(special);
    tosajit_model_destroy(model);
    tosajit_options_destroy(options);
}

static void *cancel(void *options) {
    CHECK(!*tosajit_last_error());
    OK(tosajit_run_options_set_cancelled(options, true));
    return NULL;
}

static void stops_an_endless_loop_in_a_hosts_arena(void) {
    tosajit_model *model;
    tosajit_session *session;
    tosajit_run_options *options;
    OK(tosajit_model_create_from_file("examples/collatz.mlir", NULL, &model));
    OK(tosajit_session_create_without_arena(model, &session));
    OK(tosajit_run_options_create(&options));
    int32_t endless = 0, start = 27, steps;
    FAILS(run(session, &start, 4, &steps, 4, options), TOSAJIT_ERROR_BUFFER, "needs an arena");
    void *arena = aligned_alloc(TOSAJIT_ARENA_ALIGNMENT, tosajit_model_arena_bytes(model));
    OK(tosajit_run_options_set_arena(options, arena, tosajit_model_arena_bytes(model)));
    FAILS(run(session, &start, 4, arena, 4, options), TOSAJIT_ERROR_BUFFER, "the arena overlaps");

    OK(tosajit_run_options_set_timeout(options, 1000000));
    FAILS(run(session, &endless, 4, &steps, 4, options), TOSAJIT_ERROR_TIMEOUT, "deadline");
    OK(tosajit_run_options_set_timeout(options, 0));
    pthread_t other;
    CHECK(pthread_create(&other, NULL, cancel, options) == 0);
    FAILS(run(session, &endless, 4, &steps, 4, options), TOSAJIT_ERROR_CANCELLED, "cancelled");
    pthread_join(other, NULL);
    OK(tosajit_run_options_set_cancelled(options, false));
    CHECK(run(session, &start, 4, &steps, 4, options) == TOSAJIT_OK && steps == 111);

    free(arena);
    tosajit_run_options_destroy(options);
    tosajit_session_destroy(session);
    tosajit_model_destroy(model);
}

static void saves_and_loads_a_compiled_model(void) {
    char path[] = "/tmp/tosajit-interface-XXXXXX";
    CHECK(close(mkstemp(path)) == 0);
    tosajit_compiler *compiler;
    tosajit_options *options;
    FAILS(tosajit_compiler_create(NULL, (const char *[]){"pentium"}, 1, &compiler), TOSAJIT_ERROR_CPU, "unknown CPU");
    OK(tosajit_compiler_create(NULL, (const char *[]){"cortex-a53", "x86-64-v2"}, 2, &compiler));
    OK(tosajit_options_create(&options));
    OK(tosajit_options_add_state(options, 1, 1));
    OK(tosajit_compiler_add(compiler, "total", TOTAL, strlen(TOTAL), options, NULL, 0));
    tosajit_input shapes[] = {{.shape = (size_t[]){1, 2}, .rank = 2}, {.shape = (size_t[]){3, 2}, .rank = 2}};
    FAILS(tosajit_compiler_add(compiler, "main", NEGATION, strlen(NEGATION), NULL, NULL, 0), TOSAJIT_ERROR_BUFFER, "dynamic");
    OK(tosajit_compiler_add(compiler, "main", NEGATION, strlen(NEGATION), NULL, shapes, 2));
    FAILS(tosajit_compiler_save_object(compiler, path, "model", "plan9"), TOSAJIT_ERROR_ARGUMENT, "unknown system");
    FAILS(tosajit_compiler_save_object(compiler, path, "model", "ios"), TOSAJIT_ERROR_UNSUPPORTED, "architectures differ");
    FAILS(tosajit_compiler_save(compiler, "none/model.tjit"), TOSAJIT_ERROR_IO, "cannot write");
    OK(tosajit_compiler_save(compiler, path));
    tosajit_compiler_destroy(compiler);

    tosajit_model *model;
    tosajit_session *session;
    tosajit_compiled *compiled;
    FAILS(tosajit_model_create_from_file(path, NULL, &model), TOSAJIT_ERROR_INVALID_MODEL, "native code");
    FAILS(tosajit_compiled_copy_trusted(SUM, strlen(SUM), &compiled), TOSAJIT_ERROR_INVALID_MODEL, "not a compiled model");
    FAILS(tosajit_compiled_link_trusted(NULL, &compiled), TOSAJIT_ERROR_ARGUMENT, "'object' is NULL");
    for (int mapped = 0; mapped < 2; mapped++) {
        OK((mapped ? tosajit_compiled_map_trusted : tosajit_compiled_read_trusted)(path, &compiled));
        CHECK(!strcmp(tosajit_compiled_function_name(compiled, 0), "total") && !tosajit_compiled_function_name(compiled, 2));
        FAILS(tosajit_model_create_from_compiled(compiled, options, &model), TOSAJIT_ERROR_ARGUMENT, "states");
        OK(tosajit_model_create_from_compiled(compiled, NULL, &model));
        tosajit_compiled_destroy(compiled);
        OK(tosajit_session_create(model, &session));
        tosajit_model_destroy(model);
        int32_t values[6] = {0, 1, 2, 3, 4, 5}, negated[6];
        CHECK(run(session, values, 24, negated, 24, NULL) == TOSAJIT_OK && negated[5] == ~5);
        FAILS(run(session, values, 16, negated, 16, NULL), TOSAJIT_ERROR_BUFFER, "only for [[1, 2]], [[3, 2]]");
        tosajit_session_destroy(session);
    }
    tosajit_options_destroy(options);
    CHECK(unlink(path) == 0);
}

static void profiles_a_run(void) {
    tosajit_session *session = session_of(SUM, NULL);
    int32_t x = 5, sum = 0;
    tosajit_input input = {.data = &x, .bytes = 4};
    tosajit_profile *profile;
    OK(tosajit_session_profile(session, &input, 1, &(tosajit_output){&sum, 4}, 1, NULL, &profile));
    const tosajit_step *step = tosajit_profile_step(profile, 0);
    CHECK(sum == 105 && strstr(step->operators, "add") && !strcmp(step->shapes, "1") && step->bytes >= 8);
    CHECK(!tosajit_profile_step(profile, 100) && !tosajit_profile_step(NULL, 0));
    tosajit_profile_destroy(profile);
    FAILS(tosajit_session_profile(session, &input, 1, NULL, 0, NULL, &profile), TOSAJIT_ERROR_BUFFER, "output");
    CHECK(!profile);
    tosajit_session_destroy(session);
}

int main(void) {
    describes_a_model();
    converts_the_floats_of_a_quantized_tensor();
    refuses_bad_models_and_arguments();
    refuses_bad_buffers();
    keeps_and_resets_variables();
    holds_and_hands_over_states();
    calls_a_custom_operator();
    runs_dynamic_shapes_on_a_hosts_pool();
    stops_an_endless_loop_in_a_hosts_arena();
    saves_and_loads_a_compiled_model();
    profiles_a_run();
    puts("the C interface passed");
    return 0;
}
