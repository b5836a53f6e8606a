/* A C program that starts Python only to load the loops, and then calls them without the GIL. */
#include <Python.h>

#include "capi_api.h"

int main(void) {
    Py_Initialize();
    if (PyRun_SimpleString("import os, site; site.addsitedir(os.environ['SITE_PACKAGES'])") < 0 ||
        import_kernsens__capi() < 0) {
        PyErr_Print();
        return 1;
    }
    PyThreadState *state = PyEval_SaveThread();

    enum { n = 6, d = 2 };
    const double x[n][d] = {{.1, .9}, {.2, .1}, {.4, .6}, {.6, .3}, {.8, .8}, {.9, .4}};
    const double y[n] = {1, 2, 4, 6, 8, 9};
    double first[d], total[d], joint;
    double *workspace = malloc(hsic_workspace(n, d) * sizeof(double));
    int status = hsic_anova(1, 1.0, &x[0][0], n, d, KS_GAUSSIAN, 3.0, y, 1, first, total, &joint, workspace);
    printf("%.17g %.17g %.17g\n", sobolev(1, 0.25, 0.5), total[0], joint);
    free(workspace);

    PyEval_RestoreThread(state);
    return Py_FinalizeEx() || status != KS_OK;
}
