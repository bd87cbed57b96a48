/* Merges kubeconfig files, and follows a context to its cluster and user. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "material.h"
#include "moonloop/log.h"
#include "moonloop/map.h"
#include "moonloop/yaml.h"
#include "stanza.h"

/* A stanza with what it points to, so that it outlives the reading of its file. */
typedef struct {
    ml_stanza stanza;
    char *file, *name, *body;
} definition;

typedef struct {
    ml_map clusters, users, contexts; /* name -> definition */
    char *current_context;
    ml_error fault;
} merged;

static definition *define(const ml_stanza *stanza)
{
    definition *copy = ML_NEW(definition);
    copy->stanza = *stanza;
    copy->stanza.file = copy->file = ml_strdup(stanza->file);
    copy->stanza.name = copy->name = ml_strdup(stanza->name);
    if (stanza->body.p)
        copy->stanza.body.p = copy->body = ml_strndup(stanza->body.p, stanza->body.len);
    return copy;
}

static void free_definition(void *value)
{
    definition *copy = value;
    free(copy->file);
    free(copy->name);
    free(copy->body);
    free(copy);
}

static void merge_list(const ml_stanza *top, const char *key, const char *type, ml_map *into)
{
    ml_json_iter items = ml_json_iterate(ml_stanza_get(top, key, ML_JSON_ARRAY));
    ml_map seen = {0};
    for (ml_json item; ml_json_next(&items, NULL, &item);) {
        ml_stanza stanza = ml_stanza_inside(top, item, type);
        char *name = ml_stanza_text(&stanza, "name");
        stanza.type = type;
        stanza.name = name ? name : "";
        stanza.body = ml_stanza_get(&stanza, type, ML_JSON_OBJECT);
        if (ml_map_get(&seen, stanza.name))
            ml_stanza_fail(&stanza, "defined twice");
        ml_map_put(&seen, stanza.name, into);
        if (!ml_map_get(into, stanza.name))
            ml_map_put(into, stanza.name, define(&stanza));
        free(name);
    }
    ml_map_clear(&seen, NULL);
}

static void merge_document(merged *all, const ml_stanza *top)
{
    char *kind = ml_stanza_text(top, "kind");
    char *version = ml_stanza_text(top, "apiVersion");
    if (kind && strcmp(kind, "Config") != 0)
        ml_stanza_fail(top, "not a kubeconfig: its kind is %s, not Config", kind);
    if (version && strcmp(version, "v1") != 0)
        ml_stanza_fail(top, "not a kubeconfig: its apiVersion is %s, not v1", version);
    free(kind);
    free(version);
    merge_list(top, "clusters", "cluster", &all->clusters);
    merge_list(top, "users", "user", &all->users);
    merge_list(top, "contexts", "context", &all->contexts);
    if (!all->current_context)
        all->current_context = ml_stanza_text(top, "current-context");
}

static void merge_file(merged *all, const char *path, bool may_be_absent)
{
    ml_stanza file = {.file = path, .fault = &all->fault};
    ml_buf text = {0};
    ml_buf json = {0};
    ml_error cause;
    if (ml_material_read(path, &text, NULL) < 0) {
        if (errno != ENOENT || !may_be_absent)
            ml_stanza_fail(&file, "cannot read the kubeconfig: %s", strerror(errno));
    } else if (ml_yaml_to_json(ml_buf_text(&text), text.len, &json, &cause) < 0) {
        ml_stanza_fail(&file, "%s", cause.message);
    } else {
        /* Like kubectl, read the first document only. */
        ml_json_iter documents = ml_json_iterate((ml_json){json.data, json.len});
        ml_json first;
        if (ml_json_next(&documents, NULL, &first)) {
            ml_stanza top = ml_stanza_inside(&file, first, "a kubeconfig");
            merge_document(all, &top);
        }
    }
    ml_buf_free(&json);
    ml_buf_free(&text);
}

static void read_proxy(const ml_stanza *cluster, ml_kubeconfig *config)
{
    config->proxy = ml_stanza_text(cluster, "proxy-url");
    const char *url = config->proxy;
    if (!url)
        return;
    static const char *const SCHEMES[] = {"http://", "https://", "socks5://"};
    bool known = false;
    for (size_t i = 0; i < ML_COUNT(SCHEMES); i++)
        known = known || strncasecmp(url, SCHEMES[i], strlen(SCHEMES[i])) == 0;
    if (!known)
        ml_stanza_fail(cluster, "proxy-url must start with http://, https:// or socks5://");
}

static void read_cluster(const ml_stanza *cluster, ml_kubeconfig *config)
{
    char *server = ml_stanza_text(cluster, "server");
    ml_error cause;
    if (!server)
        ml_stanza_fail(cluster, "has no server");
    else if (ml_kubeconfig_set_server(config, server, &cause) < 0)
        ml_stanza_fail(cluster, "%s", cause.message);
    free(server);

    config->server_name = ml_stanza_text(cluster, "tls-server-name");
    config->insecure = ml_stanza_flag(cluster, "insecure-skip-tls-verify");
    config->uncompressed = ml_stanza_flag(cluster, "disable-compression");
    read_proxy(cluster, config);
    ml_stanza_pem(cluster, "certificate-authority", &config->ca);
    if (!config->https || !config->ca.text)
        return;
    if (config->insecure)
        ml_stanza_fail(cluster, "has both a certificate authority and insecure-skip-tls-verify; "
                                "keep one");
    if (!ml_material_has_certificate(config->ca.text))
        ml_stanza_fail(cluster, "%s holds no PEM certificate",
                       config->ca.file ? config->ca.file : "certificate-authority-data");
}

static const ml_stanza *look_up(const ml_map *map, const char *name)
{
    const definition *found = ml_map_get(map, name ? name : "");
    return found ? &found->stanza : NULL;
}

static void read_context(const merged *all, const ml_stanza *context, ml_kubeconfig *config)
{
    config->namespace = ml_stanza_text(context, "namespace");
    char *cluster_name = ml_stanza_text(context, "cluster");
    char *user_name = ml_stanza_text(context, "user");
    const ml_stanza *cluster = look_up(&all->clusters, cluster_name);
    const ml_stanza *user = look_up(&all->users, user_name);
    if (cluster)
        read_cluster(cluster, config);
    else if (cluster_name)
        ml_stanza_fail(context, "its cluster \"%s\" is not defined", cluster_name);
    else
        ml_stanza_fail(context, "names no cluster");

    if (!ml_stanza_failed(context) && user)
        ml_stanza_read_user(user, cluster, config);
    else if (!ml_stanza_failed(context) && user_name)
        ml_log(ML_WARN,
               "%s: context \"%s\": its user \"%s\" is not defined; sending no credentials",
               context->file, context->name, user_name);
    free(cluster_name);
    free(user_name);
}

static void resolve(merged *all, const char *files, const char *name, ml_kubeconfig *config)
{
    const ml_stanza *context = look_up(&all->contexts, name);
    if (context) {
        read_context(all, context, config);
        return;
    }
    ml_buf known = {0};
    ML_MAP_EACH (&all->contexts, node)
        ml_buf_printf(&known, "%s%s", known.len ? ", " : "", ml_map_key(node));
    const char *choices = known.len ? known.data : "none";
    ml_stanza whole = {.file = files, .fault = &all->fault};
    if (name)
        ml_stanza_fail(&whole, "context \"%s\" is not defined (contexts: %s)", name, choices);
    else
        ml_stanza_fail(&whole, "no current-context; pass --context (contexts: %s)", choices);
    ml_buf_free(&known);
}

int ml_kubeconfig_from_files(ml_kubeconfig *config, const char *files, bool is_list,
                             const char *context, ml_error *error)
{
    merged all = {0};
    char *paths = ml_strdup(files);
    for (char *rest = paths; rest;)
        merge_file(&all, strsep(&rest, is_list ? ":" : ""), is_list);
    free(paths);

    int rc = 0;
    if (all.current_context || ml_map_count(&all.contexts) || ml_map_count(&all.clusters) ||
        ml_map_count(&all.users))
        resolve(&all, files, context ? context : all.current_context, config);
    else if (is_list)
        rc = 1;
    else
        rc = ml_fail(error, "%s: defines no cluster, user or context", files);
    if (*all.fault.message)
        rc = ml_fail(error, "%s", all.fault.message);
    ml_map_clear(&all.clusters, free_definition);
    ml_map_clear(&all.users, free_definition);
    ml_map_clear(&all.contexts, free_definition);
    free(all.current_context);
    return rc;
}
