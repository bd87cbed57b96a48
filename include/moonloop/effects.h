/* Everything that a controller does to the world, behind one interface with three back ends. */
#ifndef MOONLOOP_EFFECTS_H
#define MOONLOOP_EFFECTS_H

#include "moonloop/events.h"
#include "moonloop/watch.h"

typedef struct ml_effects ml_effects;

struct ml_effects {
    ml_call *(*watch)(ml_effects *effects, const ml_watch_spec *spec, const ml_watch_sink *sink,
                      void *data);
    ml_call *(*request)(ml_effects *effects, const ml_api_request *request, ml_reply_fn done,
                        void *data);
    ml_call *(*http)(ml_effects *effects, const ml_http_request *request, ml_reply_fn done,
                     void *data);
    void (*event)(ml_effects *effects, const ml_event *event);
    size_t (*unsent_events)(ml_effects *effects);
    /* Its calls must have ended. */
    void (*close)(ml_effects *effects);
};

/* Whether sending it could change something. */
bool ml_request_writes(const ml_api_request *request);
bool ml_http_writes(const ml_http_request *request);

/* The real cluster and network. `config` must outlive it. */
ml_effects *ml_effects_live(struct uv_loop_s *loop, ml_clock *clock, const ml_kubeconfig *config);

/* Reads go to `inner`, which must outlive it. Writes end with "HeldBack". */
ml_effects *ml_effects_rehearsal(ml_clock *clock, ml_effects *inner);

/* Calls wait until a spec takes and answers them. */
ml_effects *ml_effects_simulated(ml_clock *clock);
/* Appends the oldest call not yet taken: JSON as host.Call describes it, and its body. */
bool ml_simulation_take(ml_effects *effects, ml_buf *description, ml_buf *body);
/* Answers a request; a piece of a stream unless `last`. Ignores one that has ended. */
void ml_simulation_reply(ml_effects *effects, double id, const ml_reply *reply, bool last);
/* Where to feed a watch, or NULL if it has ended. */
const ml_watch_sink *ml_simulation_sink(ml_effects *effects, double id, void **data);

#endif
