#include "moonloop/map.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "moonloop/alloc.h"

/* Keys are long, and uthash's own function takes them a byte at a time. */
static unsigned hash_words(const char *key, size_t len)
{
    uint64_t hash = len;
    for (size_t at = 0; at < len; at += sizeof hash) {
        uint64_t word = 0;
        if (len - at >= sizeof word)
            memcpy(&word, key + at, sizeof word);
        else
            memcpy(&word, key + at, len - at);
        hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 32;
    }
    return (unsigned)(hash * UINT64_C(0x9E3779B97F4A7C15) >> 32);
}

#define HASH_FUNCTION(key, len, hash) ((hash) = hash_words(key, len))
#define uthash_malloc(size) ml_alloc(size)
#include <uthash.h>

struct ml_map_node {
    UT_hash_handle hh;
    void *value;
    char key[];
};

static ml_map_node *find(const ml_map *map, const char *key, size_t len)
{
    ml_map_node *node;
    HASH_FIND(hh, map->head, key, len, node);
    return node;
}

void *ml_map_get(const ml_map *map, const char *key)
{
    ml_map_node *node = map->head ? find(map, key, strlen(key)) : NULL;
    return node ? node->value : NULL;
}

const char *ml_map_put(ml_map *map, const char *key, void *value)
{
    size_t len = strlen(key);
    ml_map_node *node = find(map, key, len);
    if (!node) {
        node = ml_alloc(sizeof *node + len + 1);
        memcpy(node->key, key, len + 1);
        HASH_ADD_KEYPTR(hh, map->head, node->key, len, node);
    }
    node->value = value;
    return node->key;
}

void *ml_map_remove(ml_map *map, const char *key)
{
    ml_map_node *node = find(map, key, strlen(key));
    if (!node)
        return NULL;
    void *value = node->value;
    HASH_DELETE(hh, map->head, node);
    free(node);
    return value;
}

size_t ml_map_count(const ml_map *map)
{
    return HASH_CNT(hh, map->head);
}

void ml_map_clear(ml_map *map, void (*release)(void *value))
{
    ml_map_node *node = map->head;
    HASH_CLEAR(hh, map->head);
    while (node) {
        ml_map_node *next = node->hh.next;
        if (release)
            release(node->value);
        free(node);
        node = next;
    }
}

ml_map_node *ml_map_next(const ml_map_node *node)
{
    return node ? node->hh.next : NULL;
}

const char *ml_map_key(const ml_map_node *node)
{
    return node->key;
}

void *ml_map_value(const ml_map_node *node)
{
    return node->value;
}
