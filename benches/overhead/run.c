// The cost of a run from C. From the project's root:
//
//   cc -O2 benches/overhead/run.c $(pkg-config --cflags --libs tosajit) -o overhead && ./overhead

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <tosajit.h>

enum { BATCHES = 21, RUNS = 200000 };

static void check(tosajit_status status) {
    if (status == TOSAJIT_OK) return;
    fprintf(stderr, "error: %s\n", tosajit_last_error());
    exit(1);
}

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void) {
    tosajit_model *model;
    tosajit_session *session;
    check(tosajit_model_create_from_file("benches/overhead/add.mlir", NULL, &model));
    check(tosajit_session_create(model, &session));
    float a[] = {1, 2, 3, 4}, b[] = {10, 10, 10, 10}, sum[4];
    tosajit_input inputs[] = {{.data = a, .bytes = sizeof a}, {.data = b, .bytes = sizeof b}};
    tosajit_output output = {.data = sum, .bytes = sizeof sum};

    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = nanoseconds();
        for (int run = 0; run < RUNS; run++) check(tosajit_session_run(session, inputs, 2, &output, 1, NULL));
        times[batch] = (nanoseconds() - start) / RUNS;
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    printf("median %.1f ns, best %.1f ns per run\n", times[BATCHES / 2], times[0]);
    tosajit_session_destroy(session);
    tosajit_model_destroy(model);
    return sum[3] != 14;
}
