#include "moonloop/engine.h"

#include <stdlib.h>

struct ml_engine {
    unsigned refs;
    ml_clock *clock;
    ml_kubeconfig *config;
    ml_effects *effects, *rehearsal;
    ml_map feeds; /* by spec */
    ml_list observers;
    bool leader;
    ml_lease *lease;
};

typedef struct {
    unsigned users;
    ml_cache *cache;
    ml_call *watch;
} feed;

static ml_engine *assemble(ml_clock *clock, ml_effects *effects, ml_kubeconfig *config)
{
    ml_engine *engine = ML_NEW(ml_engine);
    *engine = (ml_engine){.refs = 1,
                          .clock = clock,
                          .config = config,
                          .effects = effects,
                          .rehearsal = ml_effects_rehearsal(clock, effects),
                          .leader = true};
    ml_list_init(&engine->observers);
    return engine;
}

ml_engine *ml_engine_new_live(struct uv_loop_s *loop, ml_clock *clock, ml_kubeconfig *config)
{
    return assemble(clock, ml_effects_live(loop, clock, config), config);
}

ml_engine *ml_engine_new_simulated(double wall)
{
    ml_clock *clock = ml_clock_new_simulated(wall);
    return assemble(clock, ml_effects_simulated(clock), NULL);
}

ml_engine *ml_engine_hold(ml_engine *engine)
{
    if (engine)
        engine->refs++;
    return engine;
}

void ml_engine_release(ml_engine *engine)
{
    if (!engine || --engine->refs)
        return;
    engine->rehearsal->close(engine->rehearsal);
    engine->effects->close(engine->effects);
    if (engine->config)
        ml_kubeconfig_free(engine->config);
    else
        ml_clock_close(engine->clock);
    free(engine);
}

ml_clock *ml_engine_clock(const ml_engine *engine)
{
    return engine->clock;
}

ml_effects *ml_engine_effects(const ml_engine *engine, bool rehearsal)
{
    return rehearsal ? engine->rehearsal : engine->effects;
}

const ml_kubeconfig *ml_engine_config(const ml_engine *engine)
{
    return engine->config;
}

static char *describe(const ml_cache_spec *spec)
{
    const ml_watch_spec *watch = &spec->watch;
    const char *parts[] = {watch->kind,   watch->versions, watch->namespace,  watch->name,
                           watch->labels, spec->fields,    spec->head_fields, spec->manager};
    ml_buf key = {0};
    for (size_t i = 0; i < ML_COUNT(parts); i++)
        ml_buf_printf(&key, "%s\1", parts[i] ? parts[i] : "\2");
    ml_buf_printf(&key, "%d%d", watch->metadata_only, watch->optional);
    return ml_buf_take(&key);
}

int ml_engine_open_cache(ml_engine *engine, const ml_cache_spec *spec, ml_cache **cache,
                         ml_error *error)
{
    char *key = describe(spec);
    feed *shared = ml_map_get(&engine->feeds, key);
    if (!shared && ml_cache_new(spec, cache, error) == 0) {
        shared = ML_NEW(feed);
        shared->cache = *cache;
        shared->watch =
            engine->effects->watch(engine->effects, &spec->watch, &ml_cache_sink, *cache);
        ml_map_put(&engine->feeds, key, shared);
    }
    free(key);
    if (!shared)
        return -1;
    shared->users++;
    *cache = shared->cache;
    return 0;
}

void ml_engine_close_cache(ml_engine *engine, ml_cache *cache)
{
    ML_MAP_EACH (&engine->feeds, node) {
        feed *shared = ml_map_value(node);
        if (shared->cache != cache || --shared->users)
            continue;
        ml_call_cancel(&shared->watch);
        ml_cache_free(cache);
        free(ml_map_remove(&engine->feeds, ml_map_key(node)));
        return;
    }
}

void ml_engine_set_leader(ml_engine *engine, bool leader)
{
    engine->leader = leader;
    ML_LIST_EACH (&engine->observers, link)
        ((ml_leader_observer *)link)->changed((ml_leader_observer *)link);
}

bool ml_engine_leads(const ml_engine *engine)
{
    return engine->leader;
}

void ml_engine_set_lease(ml_engine *engine, ml_lease *lease)
{
    engine->lease = lease;
}

static bool beyond_doubt(void *data)
{
    const ml_engine *engine = data;
    return engine->leader && (!engine->lease || ml_lease_held(engine->lease));
}

ml_gate ml_engine_gate(ml_engine *engine)
{
    return (ml_gate){beyond_doubt, engine};
}

void ml_engine_observe(ml_engine *engine, ml_leader_observer *observer)
{
    ml_list_append(&engine->observers, &observer->link);
}
