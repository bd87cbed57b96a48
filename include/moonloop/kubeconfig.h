/* Where the API server is and who we are, from a kubeconfig or from the pod. */
#ifndef MOONLOOP_KUBECONFIG_H
#define MOONLOOP_KUBECONFIG_H

#include "moonloop/error.h"

typedef struct ml_kubeconfig ml_kubeconfig;

/* `file` and `context` may be NULL. Looks in: `file`, $KUBECONFIG, the pod, ~/.kube/config. */
int ml_kubeconfig_load(const char *file, const char *context, ml_kubeconfig **config,
                       ml_error *error);
void ml_kubeconfig_free(ml_kubeconfig *config);

const char *ml_kubeconfig_server(const ml_kubeconfig *config);
/* The pod's namespace, else the context's, else "default". */
const char *ml_kubeconfig_namespace(const ml_kubeconfig *config);

#endif
